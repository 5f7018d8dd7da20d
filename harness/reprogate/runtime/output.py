"""Reading a process's output in bounded memory."""

from __future__ import annotations


class Tail:
    """The last ``limit`` bytes of a stream."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self._cut = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        excess = len(self._kept) - self._limit
        if excess > 0:
            del self._kept[:excess]
            self._cut += excess

    def text(self) -> str:
        text = self._kept.decode("utf-8", "replace")
        if not self._cut:
            return text
        # The first line is dropped too: half of a secret could no longer be recognised and hidden.
        _, newline, rest = text.partition("\n")
        return f"[earlier output cut]\n{rest if newline and rest else text[-self._limit // 2 :]}"


class Excerpt:
    """The first and the last bytes of a stream."""

    def __init__(self, first: int, last: int) -> None:
        self._room, self._last = first, last
        self._start, self._end = bytearray(), bytearray()

    def add(self, chunk: bytes) -> None:
        room = self._room - len(self._start)
        self._start += chunk[:room]
        self._end += chunk[room:]
        del self._end[: -self._last]

    def content(self) -> bytes:
        return bytes(self._start + self._end)
