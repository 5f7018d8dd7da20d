"""The records of a run: cell ids, selections, results and baselines."""
