"""The text of a failure: its signature, its fault, and what must be hidden or escaped in it."""
