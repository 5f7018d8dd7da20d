"""Giving a tree of Linux processes a ``View``, by rewriting the paths in their system calls.

This needs no privilege, namespace or mount, so it also works in a container. It guards against
accidents, and is no sandbox for hostile code.
"""
