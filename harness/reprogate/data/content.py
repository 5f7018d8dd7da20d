"""A file's bytes. A large file is mapped, so that it is not held in memory beside its table."""

import contextlib
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from reprogate.project.files import read_bytes

Content = bytes | mmap.mmap
_WORTH_MAPPING = 32 * 1024**2
_CONTINUATION = re.compile(rb"[\x80-\xbf]{0,3}")


def read_content(path: Path) -> Content:
    with contextlib.suppress(OSError, ValueError):  # read_bytes names the problem
        if path.stat().st_size >= _WORTH_MAPPING:
            with path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return read_bytes(path, "the data file")


def release(data: Content) -> None:
    """Free a mapped file's pages. They are read from the file again when next used."""
    if isinstance(data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        data.madvise(mmap.MADV_DONTNEED)


def count_lines(data: Content, start: int, end: int) -> int:
    """Count the line ends in a range that does not split a CRLF."""
    piece = data[start:end]
    lone_returns = piece.count(b"\r") - piece.count(b"\r\n") if b"\r" in piece else 0
    return count_line_feeds(piece) + lone_returns


def count_line_feeds(piece: bytes) -> int:
    # replace() finds bytes with memchr, which is several times as fast as count()'s loop.
    return len(piece) - len(piece.replace(b"\n", b""))


def stretches(data: Content, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield ranges that cover the data from ``start``, releasing each when it has been used.

    None ends inside a UTF-8 character.
    """
    while start < len(data):
        end = min(start + _WORTH_MAPPING, len(data))
        end += len(_CONTINUATION.match(data, end)[0])  # type: ignore[index]
        yield start, end
        release(data)
        start = end


def find(data: Content, byte: bytes, start: int) -> int:
    found = (data.find(byte, *each) for each in stretches(data, start))
    return next((at for at in found if at >= 0), -1)
