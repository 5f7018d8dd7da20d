"""What a file leaves unsaid: its header, its text and label columns, and its task."""
