"""The user's own code as a target: its input files, running it, and reading what it gives back."""
