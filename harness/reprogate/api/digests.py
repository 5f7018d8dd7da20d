"""Digests of rows, words and labels, which stand for them in a recording.

They are keyed with a secret that only the processes of one run have, so a guess at a text cannot be
checked against a recording.
"""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Iterable

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")  # Chinese and Japanese have no spaces
_STEM = 4  # letters of a word, so that it is still known after stemming
_BYTES = 6
_MASK = (1 << 8 * _BYTES) - 1


class Digests:
    """The same input gives the same number in the program, and in a detector."""

    def __init__(self, key: str) -> None:
        self._key = key.encode()
        self._seed = self.name("")
        self._stem = functools.lru_cache(maxsize=1 << 16)(lambda stem: self.name(stem) >> 20)

    def name(self, name: str) -> int:
        """Digest a string exactly as it is, such as the name of a class."""
        content = name.encode(errors="replace")
        digest = hashlib.blake2b(content, digest_size=_BYTES, key=self._key).digest()
        return int.from_bytes(digest, "big")

    def text(self, text: str) -> int:
        """Digest a row's text, whatever its letter case, spacing and punctuation."""
        return self.name("".join(_WORD.findall(text.casefold())) or text)

    def words(self, text: str) -> list[int]:
        """Digest each word of a text, in order, by its first letters."""
        return [self._stem(word[:_STEM]) for word in _WORD.findall(text.casefold())]

    def numbers(self, numbers: Iterable[float]) -> int:
        """Digest a sequence of numbers, such as a row's token ids."""
        return hash((self._seed, *numbers)) & _MASK
