"""Large content in mapped files, so that memory holds only the part that is in use."""

import contextlib
import errno
import mmap
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow
import pyarrow.ipc

from reprogate.data.limits import Unreadable
from reprogate.project.files import read_bytes

Content = bytes | mmap.mmap
_WORTH_MAPPING = 32 * 1024**2
_PIECE = 1 << 22
WORTH_SPILLING = 256 * 1024**2
_RELEASE_SECONDS = 0.005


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


def pieces(data: Content, start: int = 0) -> Iterator[bytes]:
    """Yield the data from ``start`` in pieces, releasing each when it has been used."""
    for at in range(start, len(data), _PIECE):
        yield data[at : at + _PIECE]
        release(data)


def find(data: Content, byte: bytes, start: int) -> int:
    """Find a byte as ``bytes.find`` does, without loading the whole of a mapped file."""
    for at in range(start, len(data), _PIECE):
        found = data.find(byte, at, at + _PIECE)
        release(data)
        if found >= 0:
            return found
    return -1


def spill_bytes(parts: Iterable[bytes]) -> Content:
    """Join the parts: in memory if they are few, and otherwise in a mapped file."""
    with _writing(), tempfile.SpooledTemporaryFile(WORTH_SPILLING // 8) as file:
        for part in parts:
            file.write(part)
        if file.tell() <= WORTH_SPILLING // 8:
            file.seek(0)
            return file.read()
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def spill_tables(tables: Iterable[pyarrow.Table], schema: pyarrow.Schema) -> pyarrow.Table:
    """Return the rows of all the tables as one, whose columns lie in a mapped file.

    The checks need whole columns, so a streaming reader alone would keep every batch in memory.
    """
    with _writing(), tempfile.TemporaryFile() as file:
        with pyarrow.ipc.new_stream(file, schema) as writer:
            for table in tables:
                writer.write_table(table)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    threading.Thread(target=_keep_releasing, args=[weakref.ref(mapped)], daemon=True).start()
    return pyarrow.ipc.open_stream(pyarrow.py_buffer(mapped)).read_all()


def _keep_releasing(reference: "weakref.ref[mmap.mmap]") -> None:
    """Free a mapped file's pages every so often, as pyarrow reads a whole column in one call."""
    while (mapped := reference()) is not None:
        release(mapped)
        del mapped
        time.sleep(_RELEASE_SECONDS)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError from None
        raise Unreadable(
            f"needs room in {tempfile.gettempdir()} to be read: {error.strerror}. Set TMPDIR."
        ) from None
