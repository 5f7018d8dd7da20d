"""Working out which cells a run has, from the config and the flags."""
