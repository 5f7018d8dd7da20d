"""Keeping Python's compiled files out of the user's venv and project."""

import functools
import os
from pathlib import Path

from reprogate.system.venv import Venv

_SAMPLE = 40


def keep_bytecode_out(environ: dict[str, str], python: str) -> None:
    """Set a worker's variables so that it writes no bytecode beside any source.

    Imports take two to three times as long without bytecode, and uv installs none. Such a venv's
    goes to the user's cache. One that has its own keeps using that, and writes nothing.
    """
    if _is_compiled(python):
        environ["PYTHONDONTWRITEBYTECODE"] = "1"
        return
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    environ.setdefault("PYTHONPYCACHEPREFIX", os.path.abspath(f"{cache}/reprogate/bytecode"))
    environ.pop("PYTHONDONTWRITEBYTECODE", None)


@functools.cache
def _is_compiled(python: str) -> bool:
    """Say whether most of an interpreter's packages have bytecode, or it has none to compile."""
    packages = sorted(Venv.of(Path(python)).site_packages.glob("*/__init__.py"))
    sample = packages[:: len(packages) // _SAMPLE + 1]
    return 2 * sum(any(each.parent.glob("__pycache__/*.pyc")) for each in sample) >= len(sample)
