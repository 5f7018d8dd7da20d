"""The error that costs an environment its cells, and leaves the others running."""


class Unavailable(Exception):
    """An environment cannot be built or started. The message names the cause and the next step."""
