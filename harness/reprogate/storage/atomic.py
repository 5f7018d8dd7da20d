"""Writing a file so that readers see the old content or the new, never a part."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from reprogate.errors import UsageError


def check_writable(path: Path, what: str) -> None:
    """Raise ``UsageError`` if the path cannot be written. Call it before any long work."""
    if path.is_dir():
        raise UsageError(f"cannot write {what} to {path}: it is a folder. Name a file.")
    if _is_stream(path):
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write {what} to {path}: {folder} is not a writable folder.")


def write_atomically(path: Path, content: bytes, what: str) -> None:
    """Replace the file, keeping its permissions and any link to it."""
    try:
        if _is_stream(path):
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise UsageError(
            f"cannot write {what} to {path}: {error.strerror}. What was there is unchanged."
        ) from None


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".reprogate-{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
