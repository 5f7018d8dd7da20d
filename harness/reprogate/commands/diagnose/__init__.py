"""``diagnose``: from a failing command to its cause, and to versions that mend it."""
