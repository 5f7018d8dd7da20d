"""Watching an unmodified program train in torch, from inside its process.

The program's interpreter need not have reprogate: ``site/sitecustomize.py`` loads this folder under
another name. So its modules import only each other, relatively, and the standard library.
"""
