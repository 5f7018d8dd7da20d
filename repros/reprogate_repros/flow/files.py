"""Finding a sampled row in the files that the program read, by its words.

A program may clean, cut or stem a text, so a row is matched by the words that are left of it.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reprogate import DataFile, Digests, events

_FEWEST_WORDS = 2
_FEWEST_IN_PART = 5  # where its own row may be among those that were not read
_MISSED = 0.3  # the share of a sample's words that its row may lack
_MOST_CANDIDATES = 5000


class Line(NamedTuple):
    """A row of a file."""

    file: int
    row: int


@dataclass
class Reading:
    """Samples of some rows under one vocabulary, each with the lines that it may have come from."""

    vocabulary: events.Vocabulary | None = None
    samples: dict[int, events.Sample] = field(default_factory=dict)
    lines: dict[int, Sequence[Line]] = field(default_factory=dict)  # for those that were found
    saw_text: bool = False

    @property
    def found(self) -> float:
        return len(self.lines) / (len(self.samples) or 1)

    @property
    def is_sure(self) -> bool:
        """Whether its vocabulary is the one that made the rows."""
        return self.saw_text or self.found >= 0.4


class Files:
    def __init__(self, files: Sequence[DataFile], digests: Digests) -> None:
        self.files = files
        self._digests = digests
        self._found: dict[tuple[int, ...], Sequence[Line]] = {}
        self.is_partial = any(each.is_partial for each in files)

    def parts(self, line: Line) -> list[str]:
        return [column[line.row] or "" for column in self.files[line.file].texts]

    def find(self, sample: events.Sample) -> Sequence[Line]:
        """List the lines that a sample fits equally well."""
        words = tuple(sample.words or sample.known)
        if words not in self._found:
            self._found[words] = self._with_just(words) or self._search(words)
        return self._found[words]

    def count(self, word: int | None = None) -> int:
        """Count the lines that have a word, or all lines."""
        lines, _, holders = self._index
        return len(lines if word is None else holders.get(word, ()))

    def only(self, lines: Sequence[Line]) -> Line | None:
        """Return one of these lines, if they all have the same text."""
        texts = {self._digests.text(" ".join(self.parts(line))) for line in lines[:8]}
        return lines[0] if len(texts) == 1 else None

    def used_parts(self, sample: events.Sample, line: Line) -> list[int]:
        """Choose the columns of text that a sample's words came from."""
        parts = [set(self._digests.words(part)) for part in self.parts(line)]
        missing, used = set(sample.words or sample.known), list[int]()
        while missing and len(used) < len(parts):
            best = max(range(len(parts)), key=lambda at: len(parts[at] & missing))
            if not parts[best] & missing:
                break
            used.append(best)
            missing -= parts[best]
        return sorted(used)

    def texts(self, sample: events.Sample, line: Line) -> list[str]:
        parts = self.parts(line)
        return parts if len(parts) == 1 else [parts[at] for at in self.used_parts(sample, line)]

    @functools.cached_property
    def _index(self) -> tuple[list[Line], list[tuple[int, ...]], dict[int, list[int]]]:
        lines, words_of, holders = list[Line](), [], dict[int, list[int]]()
        for number, file in enumerate(self.files):
            for row, parts in enumerate(zip(*file.texts)):
                text = " ".join(filter(None, parts))
                words = set(self._digests.words(text))
                if "'" in text or "-" in text:  # cleaning may join what they part
                    words.update(self._digests.words(text.replace("'", "").replace("-", "")))
                for word in words:
                    holders.setdefault(word, []).append(len(lines))
                lines.append(Line(number, row))
                words_of.append(tuple(words))
        return lines, words_of, holders

    @functools.cached_property
    def _by_words(self) -> dict[int, list[Line]]:
        found: dict[int, list[Line]] = {}
        for line, words in zip(*self._index[:2]):
            found.setdefault(hash(tuple(sorted(words))), []).append(line)
        return found

    def _with_just(self, words: Sequence[int]) -> Sequence[Line]:
        """Most rows keep all of their words, and need no search."""
        return self._by_words.get(hash(tuple(words)), ()) if words else ()

    def _search(self, words: Sequence[int]) -> Sequence[Line]:
        lines, words_of, holders = self._index
        present = sorted((w for w in words if w in holders), key=lambda word: len(holders[word]))
        fewest = _FEWEST_IN_PART if self.is_partial else _FEWEST_WORDS
        for start in range(min(2, len(present))):  # the rarest may be the program's own, as URL is
            fitting, hits = holders[present[start]][:_MOST_CANDIDATES], 1
            for word in present[start + 1 :]:
                narrower = [at for at in fitting if word in words_of[at]]
                if narrower:
                    fitting, hits = narrower, hits + 1
            exact = [at for at in fitting if len(words_of[at]) == hits == len(words)]
            missed = len(words) - hits
            if exact or (hits >= fewest + 2 * bool(missed) and missed <= _MISSED * len(words)):
                return [lines[at] for at in exact or fitting]
        return ()
