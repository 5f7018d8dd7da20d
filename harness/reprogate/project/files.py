"""Writing a file so that readers see the old content or the new, never a part."""

import contextlib
import json
import os
import secrets
from pathlib import Path

from reprogate.errors import UsageError, explained


def check_writable(path: Path, what: str) -> None:
    """Raise ``UsageError`` if the path cannot be written. Call it before any long work."""
    if path.is_dir():
        raise UsageError(f"cannot write {what} to {path}: it is a folder. Name a file.")
    if _is_stream(path):
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write {what} to {path}: {folder} is not a writable folder.")


def write_atomically(path: Path, content: bytes, what: str, most_open: int = 0o777) -> None:
    """Replace the file, keeping any link to it, and its permissions within ``most_open``."""
    with explained(f"cannot write {what} to {path}", "What was there is unchanged."):
        if _is_stream(path):
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content, most_open | 0o700)


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _replace(path: Path, content: bytes, most_open: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".reprogate-{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("xb") as file:
            temporary.chmod(
                (path if path.exists() else temporary).stat().st_mode & most_open & 0o777
            )
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def read_bytes(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise UsageError(f"{what} {path} does not exist. Check the path.") from None
    except OSError as error:
        raise UsageError(f"cannot read {what} {path}: {error.strerror}.") from None


def unicode_encoding(start: bytes) -> str:
    """Name the form of Unicode that a file's first bytes show: UTF-8, unless 16 or 32."""
    return json.detect_encoding(start)


def decode(raw: bytes, errors: str = "strict") -> str:
    """Decode a file that must be Unicode. Windows tools add a BOM, or save as UTF-16."""
    return raw.decode(unicode_encoding(raw), errors)
