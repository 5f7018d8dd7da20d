"""Results as GitHub Actions' workflow commands, which mark the user's line in a pull request."""

import os
from pathlib import Path

from reprogate.output.layout import group_cells
from reprogate.project.stored.results import Results
from reprogate.text import printable


def annotations(results: Results, root: Path) -> list[str]:
    """Give one command for each group of cells that needs attention."""
    workspace = os.environ.get("GITHUB_WORKSPACE") or os.curdir
    commands = []
    for group in group_cells(results):
        cell, others = group.first, len(group.cells) - 1
        properties = {}
        if cell.where:
            properties["file"] = os.path.relpath(root / cell.where.file, workspace)
            if not cell.where.cell:  # a cell's line is not a line of the notebook's file
                properties["line"] = str(cell.where.line)
        properties["title"] = f"{cell.verdict}: {cell.id}" + f" and {others} more" * bool(others)
        listed = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in properties.items())
        message = "\n".join(f"{label}: {text}" for label, text in group.facts())
        commands.append(f"::error {listed}::{_escaped(message)}")
    return commands


def _escaped(text: str, also: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in f"%\n{also}" else c for c in printable(text))
