"""The files that a worker needs, and its launch once they lie somewhere else."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar, cast

from reprogate.worker.protocol import Boot

PROJECT = "project"
_Launch = TypeVar("_Launch", bound=Boot)


def places(launch: Boot) -> dict[str, str]:
    """Give each file or folder to mount or copy, under a relative name for it."""
    found = {PROJECT: launch["root"]} if launch["path"] else {}  # with no config, no project
    for name, source in launch["sources"].items():
        path = Path(source)
        if path.name == "__init__.py" or path.is_dir():
            found[f"sources/{name}"] = str(path if path.is_dir() else path.parent)
        elif not (found.get(PROJECT) and path.is_relative_to(launch["root"])):
            found[f"sources/{name}{path.suffix}"] = source
    return found


def relocate(launch: _Launch, moved: Mapping[str, str]) -> _Launch:
    """Give the launch with each path inside a key of ``moved`` put under that key's value."""

    def now(path: str) -> str:
        above = [old for old in moved if Path(path).is_relative_to(old)]
        old = max(above, key=len, default=None)
        return os.path.normpath(Path(moved[old], Path(path).relative_to(old))) if old else path

    root = moved.get(launch["root"], launch["root"] if launch["path"] else os.sep)
    folders = [Path(root, Path(folder).relative_to(launch["root"])) for folder in launch["path"]]
    sources = {name: now(source) for name, source in launch["sources"].items()}
    return cast(_Launch, {**launch, "sources": sources, "root": root, "path": [*map(str, folders)]})
