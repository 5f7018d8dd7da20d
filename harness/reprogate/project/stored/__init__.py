"""The records of a run: cell ids, selections, signatures, results and baselines."""
