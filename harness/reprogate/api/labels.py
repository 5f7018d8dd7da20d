"""The names by which ``init`` and the worker read predictions."""

from reprogate.api.tasks.predictions import read_number
from reprogate.api.tasks.single_label import as_labels

__all__ = ["as_labels", "read_number"]
