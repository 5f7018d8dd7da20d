"""The error that ends a search whose command does not repeat its results."""


class Unsteady(Exception):
    """The same input gave different results, so a search cannot trust any of them."""
