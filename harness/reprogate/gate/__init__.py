"""Planning cells, running them, and comparing them with a baseline. Start reading at ``steps``."""
