"""What earlier, unfinished attempts at the same reduction found out."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Sequence

import platformdirs

from reprogate.errors import UsageError
from reprogate.storage.atomic import write_atomically


class Memory:
    """Whether each candidate failed, by a hash that only the whole original file can give.

    It holds nothing of the data. A change to the file, the command, or a file that the command
    names starts it afresh.
    """

    def __init__(self, original: bytes, command: Sequence[str], settings: object) -> None:
        named = [os.stat(word) for word in command if os.path.isfile(word)]
        context = repr(
            [command, [(s.st_size, s.st_mtime_ns) for s in named], os.getcwd(), settings]
        )
        self._key = hashlib.sha256(
            hashlib.sha256(original).digest() + ascii(context).encode()
        ).digest()
        name = self._hash(b"name")
        self._file = platformdirs.user_cache_path("reprogate") / "reduce" / f"{name}.json"
        self._known: dict[str, bool] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(self._file.read_bytes()))

    def get(self, content: bytes) -> bool | None:
        return self._known.get(self._hash(content))

    def put(self, content: bytes, failed: bool) -> None:
        self._known[self._hash(content)] = failed
        with contextlib.suppress(UsageError):  # without a cache it still works, and cannot resume
            write_atomically(self._file, json.dumps(self._known).encode(), "the cache")

    def forget(self) -> None:
        self._known = {}
        with contextlib.suppress(OSError):
            self._file.unlink()

    def _hash(self, content: bytes) -> str:
        return hashlib.blake2b(content, key=self._key, digest_size=16).hexdigest()
