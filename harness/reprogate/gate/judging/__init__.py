"""Comparing outcomes with a baseline, to decide the verdicts and the exit code."""
