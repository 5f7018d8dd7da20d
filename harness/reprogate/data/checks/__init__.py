"""``check``: finding the rows of a data file that would break or mislead training."""
