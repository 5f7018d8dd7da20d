"""From the config and the flags to the cells of a run."""
