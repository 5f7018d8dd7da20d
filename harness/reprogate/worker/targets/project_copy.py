"""A private copy of the user's folder, for scripts that read and write fixed paths."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from reprogate.api.stops import Unjudged

MOST_BYTES = 512 * 1024**2
_SHARED = {".git", "node_modules", "__pycache__", ".mypy_cache", ".tox", ".nox"}


def is_shared(entry: Path) -> bool:
    """Say whether this is a venv or a tool's folder, which is not worth copying."""
    return entry.name in _SHARED or (entry / "pyvenv.cfg").exists()


def copy_project(
    source: Path,
    destination: Path,
    private: Sequence[str],
    stale: Sequence[str] = (),
    most_bytes: int = MOST_BYTES,
) -> Path:
    """Copy a folder without the ``private`` relative paths, which the cell writes for itself.

    Files are copied because a script that saved its model through a link would overwrite the real
    one. Only venvs, tools' folders and links that lead out of the folder stay shared.
    """
    own = {destination / path for path in private}
    left_out = own | {destination / path for path in stale}
    above_own = {parent for path in left_out for parent in path.parents}
    room = most_bytes

    def copy(entry: Path, twin: Path) -> None:
        nonlocal room
        real = entry.resolve()
        holds_the_copy = entry != source and real in destination.parents  # TMPDIR is inside
        if twin in left_out or holds_the_copy:
            return
        if twin not in above_own and real != entry:
            inside = source in real.parents
            twin.symlink_to(destination / real.relative_to(source) if inside else real)
        elif twin not in above_own and is_shared(entry):
            twin.symlink_to(entry)
        elif entry.is_dir():
            twin.mkdir()
            for child in entry.iterdir():
                copy(child, twin / child.name)
        elif entry.is_file():
            room -= entry.stat().st_size
            if room < 0:
                raise Unjudged(
                    f"fixed paths need a copy of {source}, which holds over {most_bytes >> 20} "
                    "MiB. Move large files out and link to them, or use {train} in the command."
                )
            shutil.copy2(entry, twin)

    try:
        copy(source, destination)
        for path in own:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unjudged(f"fixed paths need a copy of {source}, which failed: {error}") from error
    return destination
