"""Replacing a file's values by synthetic ones that keep only chosen traits of the originals.

Always kept: which values are blank or null-like, and which are equal. The traits that may be kept
are, from least to most telling: the shape (lengths of words, spaces, small integer labels), each
character that is not an ASCII letter or digit, and each word.
"""

import random
import re
import string
from collections.abc import Callable, Collection, Iterable, Set

from reprogate.data.dataset import MISSING_LABELS, NULL_LIKE
from reprogate.data.table import NAME

SHAPE = ""
_TOKEN = re.compile(r"[A-Za-z0-9]+|[^ ]")
_WORD = re.compile(r"[A-Za-z0-9]+")
_INTEGER = re.compile(r"[-+]?\d+")
_DECIMAL = re.compile(r"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?")
_SMALL_INTEGER = re.compile(r"\s*-?\d{1,2}(?:\.0)?\s*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")
_BOOLEANS = ("true", "false")


def traits(values: Iterable[str]) -> tuple[list[str], list[int]]:
    """List the traits of these values, least telling first, and the prefixes to try first."""
    tokens = dict.fromkeys(token for value in values for token in _TOKEN.findall(value))
    marks = [token for token in tokens if not token.isalnum()]
    marks.sort(key=lambda mark: mark in string.punctuation or mark == "\n")  # odd ones first
    odd = sum(mark not in string.punctuation and mark != "\n" for mark in marks)
    letters = [token for token in tokens if token.isalnum() and not token.isascii()]
    words = [token for token in tokens if _WORD.fullmatch(token)]
    prefixes = [0, 1, 1 + odd, 1 + len(marks), 1 + len(marks) + len(letters)]
    return [SHAPE, *marks, *letters, *words], prefixes


def original_content(kept: Set[str]) -> int:
    """Count the kept words and non-ASCII letters. A single such letter does not count."""
    words = sum(bool(_WORD.fullmatch(trait)) for trait in kept)
    letters = sum(trait.isalnum() and not trait.isascii() for trait in kept)
    return words + (letters if letters > 1 else 0)


class Scrubber:
    """An ``Edit`` that scrubs one candidate. What it invents depends only on the values' order."""

    def __init__(
        self,
        kept: Set[str],
        labels: Collection[int],
        originals: Iterable[str],
        is_public: Callable[[str], bool],
    ) -> None:
        self._is_public = is_public
        self.values: list[str] = []
        self._kept = kept
        self._labels = labels
        self._taken = {word.lower() for value in originals for word in _WORD.findall(value)}
        self._numbers: dict[tuple[str, int | None], dict[str, int]] = {}
        self._invented: dict[str, str] = {}
        self._random = random.Random(0)

    def __call__(self, row: int | None, column: int | None, value: str) -> str:
        self.values.append(self._scrub(row, column, value))
        return self.values[-1]

    def restore(self, text: str) -> str:
        """Put the original words back into a message about the scrubbed file."""
        back = {new: old for old, new in self._invented.items() if len(new) > 2}
        return _WORD.sub(lambda word: _copy_case(word[0], back.get(word[0].lower(), word[0])), text)

    def _scrub(self, row: int | None, column: int | None, value: str) -> str:
        if column == NAME and self._is_public(value):
            return value
        is_label = column in self._labels
        all_kept = self._kept >= {SHAPE, *_TOKEN.findall(value)}
        if all_kept or value.strip() in (*MISSING_LABELS, *NULL_LIKE):
            return value
        if _DATE.fullmatch(value):
            return "2000-01-01" + re.sub(r"\d", "0", value[10:])
        if value.lower() in _BOOLEANS:
            return value if is_label else "false"
        if not self._kept and row is not None:
            return self._plain(column, value)
        if is_label and _SMALL_INTEGER.fullmatch(value):
            return value
        return _TOKEN.sub(lambda token: self._token(token[0], title=row is None), value)

    def _plain(self, column: int | None, value: str) -> str:
        def number(kind: str, scope: int | None) -> int:
            seen = self._numbers.setdefault((kind, scope), {})
            return seen.setdefault(value, len(seen))

        if _INTEGER.fullmatch(value):
            return str(number("number", column))
        if _DECIMAL.fullmatch(value):
            return f"{number('number', column)}.0"
        if column in self._labels:
            return f"class_{number('label', None) + 1}"
        return f"sample value{number('text', None) + 1}"

    def _token(self, token: str, title: bool) -> str:
        if token in self._kept or (title and token in "\r\n"):
            return token
        if token.isspace():
            return " "
        key = token.lower() if token.isascii() else token
        if key not in self._invented:
            self._invented[key] = self._invent(key)
        return _copy_case(token, self._invented[key])

    def _invent(self, word: str) -> str:
        for attempt in range(1000):
            new = "".join(
                self._random.choice("123456789" if c in string.digits else string.ascii_lowercase)
                for c in word
            )
            # There are few one-letter words, so in the end any other than the original will do.
            if new != word and (attempt > 50 or new not in self._taken):
                break
        self._taken.add(new)
        return new


def _copy_case(model: str, word: str) -> str:
    """Copy the capitalisation of ``model`` onto ``word``, which has the same length."""
    return "".join(c.upper() if m.isupper() else c for m, c in zip(model, word, strict=True))
