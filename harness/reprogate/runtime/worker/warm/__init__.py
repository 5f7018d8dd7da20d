"""Importing a target's libraries once, and forking each cell from there."""
