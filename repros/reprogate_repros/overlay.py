"""Hiding installed files from a new interpreter, without touching the installation."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
import venv
from collections.abc import Sequence
from pathlib import Path


def find(pattern: str) -> list[Path]:
    """Return the files that match a glob in any of this environment's package folders."""
    return [path for folder in _package_folders() for path in folder.glob(pattern)]


def loads_from_system(library: str) -> bool:
    """Say whether the loader has a copy of a library from outside the package folders."""
    import ctypes.util

    return ctypes.util.find_library(library) is not None


def interpreter_without(hidden: Sequence[Path], folder: Path) -> Path:
    """Make a venv that links to every installed file but the hidden ones; return its Python.

    ``torch`` and ``torch/lib`` are real folders in it. Through a symlink, the loader would resolve
    a library's ``$ORIGIN/../..`` back to the real NVIDIA wheels.
    """
    venv.create(folder, symlinks=True)
    scheme = {"base": str(folder), "platbase": str(folder)}
    packages = Path(sysconfig.get_path("platlib", "posix_prefix", scheme))
    real = {parent for path in (*hidden, *find("torch/lib/*")) for parent in path.parents}
    for source in _package_folders():
        _link(source, packages, real, set(hidden))
    for variable in ("LD_LIBRARY_PATH", "PYTHONPATH"):
        kept = [
            entry
            for entry in os.environ.get(variable, "").split(os.pathsep)
            if entry and Path(entry).resolve() not in real
        ]
        os.environ[variable] = os.pathsep.join(kept)
    return folder / "bin" / "python"


def _link(source: Path, destination: Path, real: set[Path], hidden: set[Path]) -> None:
    for entry in source.iterdir():
        mirror = destination / entry.name
        if entry in hidden or mirror.is_symlink():
            continue
        if entry in real:
            mirror.mkdir(exist_ok=True)
            _link(entry, mirror, real, hidden)
        elif not mirror.exists():
            mirror.symlink_to(entry)


def _package_folders() -> list[Path]:
    known = {*site.getsitepackages(), site.getusersitepackages()}
    folders = [
        Path(entry).resolve()
        for entry in sys.path
        if entry in known or Path(entry, "nvidia").is_dir() or Path(entry, "torch/lib").is_dir()
    ]
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
