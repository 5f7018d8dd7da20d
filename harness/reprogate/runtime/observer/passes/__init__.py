"""``max_batches``: ending each training pass early. Unlike the observer, this changes a run."""

ADAPTERS = "max-batches"  # how the names of its adapters start
VARIABLE = "REPROGATE_MAX_BATCHES"
SHARED = "__reprogate_passes__"  # the built-in name by which rewritten loops find the counters
