"""What a file leaves unsaid: its header, and its text and label columns."""
