"""``diagnose``: from a command to the cause of its failure, and to versions that fix it."""
