"""The side of the observer that runs inside the user's program. It records, and judges nothing.

``site/sitecustomize.py`` starts it, ``startup`` attaches each adapter when its library is imported,
and ``recorder`` writes the events down.
"""
