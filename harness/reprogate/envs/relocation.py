"""Listing the files that a worker needs, and rewriting its launch's paths when they move."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar, cast

from reprogate.runtime.protocol import Boot

PROJECT = "project"
_Launch = TypeVar("_Launch", bound=Boot)


def places(launch: Boot) -> dict[str, str]:
    """Map a relative name to each file or folder that must be mounted or copied for a worker."""
    found = {PROJECT: launch["root"]} if launch["path"] else {}  # with no config, no project
    for name, source in launch["sources"].items():
        path = Path(source)
        if path.name == "__init__.py" or path.is_dir():
            found[f"sources/{name}"] = str(path if path.is_dir() else path.parent)
        elif not (found.get(PROJECT) and path.is_relative_to(launch["root"])):
            found[f"sources/{name}{path.suffix}"] = source
    return found


def relocate(launch: _Launch, moved: Mapping[str, str]) -> _Launch:
    """Return the launch with its paths rewritten by ``moved``, a map from old places to new."""

    def new_path(path: str) -> str:
        above = [old for old in moved if Path(path).is_relative_to(old)]
        old = max(above, key=len, default=None)
        return os.path.normpath(Path(moved[old], Path(path).relative_to(old))) if old else path

    root = moved.get(launch["root"], launch["root"] if launch["path"] else os.sep)
    folders = [Path(root, Path(folder).relative_to(launch["root"])) for folder in launch["path"]]
    sources = {name: new_path(source) for name, source in launch["sources"].items()}
    return cast(_Launch, {**launch, "sources": sources, "root": root, "path": [*map(str, folders)]})
