"""Telling which files a program has read, in any language, by their access times."""

from __future__ import annotations

import os
from pathlib import Path


def mark_unread(path: Path) -> bool:
    """Reset a file's access time, and say whether its file system records reads at all."""

    def reset() -> None:
        os.utime(path, ns=(0, path.stat().st_mtime_ns))

    reset()
    with path.open("rb") as file:
        file.read(1)
    records_reads = was_read(path)
    reset()
    return records_reads


def was_read(path: Path) -> bool:
    """Say whether a file was read, moved or removed since it was marked."""
    return path.stat().st_atime > 0 if path.exists() else True
