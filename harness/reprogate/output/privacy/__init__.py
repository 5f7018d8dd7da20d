"""What a shared file may show. Start reading at ``door``."""
