"""The error that ends one environment's cells, and leaves other environments running."""


class Unavailable(Exception):
    """An environment cannot be built or started. The message names the cause and the next step."""
