"""``repro``: showing a fault happen, and then its passing side."""
