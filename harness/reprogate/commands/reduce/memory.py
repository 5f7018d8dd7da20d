"""A cache of candidates' results, which lets an unfinished reduction resume."""

import hashlib
import os
from collections.abc import Sequence

from reprogate.project.journal import Journal, file_stamps


class Memory:
    """Remembers whether each candidate failed, and nothing of its data.

    Candidates are stored as keyed hashes, and the key needs the whole original file. A change to
    that file, the command, or a file that the command names starts the memory afresh.
    """

    def __init__(self, original: bytes, command: Sequence[str], settings: object) -> None:
        context = ascii([command, file_stamps(command), os.getcwd(), settings]).encode()
        self._key = hashlib.sha256(hashlib.sha256(original).digest() + context).digest()
        self._journal = Journal("reduce", self._key, dict[str, bool])

    def get(self, content: bytes) -> bool | None:
        return self._journal.entries.get(self._hash(content))

    def put(self, content: bytes, failed: bool) -> None:
        self._journal.entries[self._hash(content)] = failed
        self._journal.save()

    def forget(self) -> None:
        self._journal.discard()

    def _hash(self, content: bytes) -> str:
        return hashlib.blake2b(content, key=self._key, digest_size=16).hexdigest()
