"""Launching a program, observing it, and running a cell. Standard library only, Python 3.9+."""
