"""The adapter for torch. Start reading at ``hooks``."""
