"""One run of the matrix. Start reading at ``steps``."""
