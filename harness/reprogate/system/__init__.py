"""All that depends on the operating system: process trees, venvs and copy-on-write file views.

It needs only the standard library, and imports nothing from the rest of reprogate.
"""
