"""Remembering which files reprogate wrote, until somebody else changes them."""

import contextlib
import hashlib
from pathlib import Path

import platformdirs


def stamp(path: Path) -> str:
    """Give a text that changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def note(path: Path) -> None:
    with contextlib.suppress(OSError):  # without a cache, the user is asked for --overwrite
        _receipt(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _receipt(path).write_text(stamp(path))


def is_ours(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return _receipt(path).read_text() == stamp(path)
    return False


def _receipt(path: Path) -> Path:
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
    return platformdirs.user_cache_path("reprogate") / "written" / name
