"""What is installed in this environment, found without importing any of it."""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import re
import sys
from importlib.machinery import PathFinder

_METADATA_FOLDER = re.compile(r"(.+?)-(\d[^-]*)(?:-py.*)?\.(?:dist|egg)-info")


def is_installed(module: str) -> bool:
    """Say whether a module can be found. One that then fails to import is a failure, not a skip."""
    top, *below = module.split(".")
    if module in sys.modules:
        return sys.modules[module] is not None
    spec = importlib.util.find_spec(top)
    for part in below:
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, folders)
    return spec is not None


def installed_versions() -> dict[str, str]:
    """Return each distribution's version, and Python's.

    Folder names are enough for this, where ``importlib.metadata`` would open every package.
    """
    versions = {"python": platform.python_version()}
    for entry in sys.path:
        try:
            names = sorted(os.listdir(entry))
        except OSError:
            continue
        for found in filter(None, map(_METADATA_FOLDER.fullmatch, names)):
            versions.setdefault(re.sub(r"[-_.]+", "-", found[1]).lower(), found[2])
    return dict(sorted(versions.items()))


if __name__ == "__main__":
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(os.path.realpath(__file__))]
    print("\n" + json.dumps({"versions": installed_versions(), "paths": sys.path}))
