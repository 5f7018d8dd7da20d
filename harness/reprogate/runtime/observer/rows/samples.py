"""Measuring the first rows of a run: which of their words reach the model, and in what form."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from reprogate.api import events
from reprogate.api.observation import Recorder
from reprogate.runtime.observer.rows.surroundings import objects_nearby

_FIRST_ROWS = 10_000  # of a process
_FROM_EACH_LINE = 2_000  # after those
_LAST_WORDS = 8  # of a long row, which show where it was cut
_PROBED_IDS = (*range(64), *range(64, 60_000, 199))
_SMALLEST_VOCABULARY = 12
_MOST_VOCABULARIES = 3
_UNKNOWN = re.compile(r"(?i)[<\[_]+(?:unk|unknown|oov)[>\]_]+$|UNK$|UNKNOWN$|OOV$|unk$")
_SPECIAL = re.compile(r"[<\[]\S{1,20}[>\]]$")
_STYLES = (("P", re.compile(r"[^\w\s']")), ("D", re.compile(r"\d")))
_SPACES = str.maketrans("ĠĊ▁", "   ")


@dataclass(frozen=True)
class Tokens:
    """A vocabulary, as it has been recorded."""

    number: int
    kind: str
    token: Callable[[int], str | None]


class Sampler:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._digests = recorder, recorder.digests
        self._taken: Counter[events.Stack] = Counter()
        self._total = 0
        self._recorded: set[int] = set()

    def room(self, stack: events.Stack) -> int:
        """Say how many more rows to measure at this line."""
        return max(_FIRST_ROWS - self._total, _FROM_EACH_LINE - self._taken[stack], 0)

    def record(self, event: events.Sampled, stack: events.Stack) -> None:
        if event.samples:
            self._total += len(event.samples)
            self._taken[stack] += len(event.samples)
            self._recorder.record(event, stack)

    def vocabulary(self, token: Callable[[int], str | None], size: int, kind: str = "") -> Tokens:
        """Record a vocabulary, unless that has been done."""
        probed = [token(at) or "" for at in _PROBED_IDS if at < size]
        digests = [self._digests.name(each) if each else 0 for each in probed]
        tokens = Tokens(self._digests.numbers(digests), kind or _kind(probed), token)
        if tokens.number not in self._recorded:
            self._recorded.add(tokens.number)
            self._recorder.record(events.Vocabulary(tokens.number, tokens.kind, size, digests), ())
        return tokens

    def vocabularies_nearby(self, size: int | None, highest: int, *more: object) -> list[Tokens]:
        """Find the program's own vocabularies that fit an embedding, or at least these ids."""
        found = []
        for value in objects_nearby(*more):
            by_id = _by_id(value)
            if by_id and highest <= len(by_id) + 2 and len(by_id) <= 4 * (size or len(by_id)):
                found.append(by_id)
        found.sort(key=lambda by_id: abs(len(by_id) - (size or len(by_id))))
        distinct: dict[int, Tokens] = {}
        for by_id in found[: 2 * _MOST_VOCABULARIES]:
            tokens = self.vocabulary(dict(enumerate(by_id)).get, len(by_id))
            distinct.setdefault(tokens.number, tokens)
        return list(distinct.values())[:_MOST_VOCABULARIES]

    def sample(
        self,
        row: int,
        tokens: Sequence[str | None],
        kind: str,
        is_cut: bool,
        text: str = "",
        kept: float | None = None,
    ) -> events.Sample:
        """Measure a row from its tokens, where ``None`` is one that the vocabulary lacks."""
        plain, unknown, style = [], 0, ""
        for token in tokens:
            if not token or _UNKNOWN.match(token):
                unknown += 1
            elif _SPECIAL.match(token):
                style = "S"
            else:
                plain.append(token)
        known = _joined(plain, kind)
        style += "U" * (known != known.lower())
        style += "".join(name for name, pattern in _STYLES if pattern.search(known))
        count = len(plain) + unknown
        return events.Sample(
            row, self.words(text), self.words(known), count, unknown, is_cut, kept, style
        )

    def words(self, text: str) -> list[int]:
        words = list(dict.fromkeys(self._digests.words(text)))
        del words[events.MOST_WORDS - _LAST_WORDS : -_LAST_WORDS]
        return sorted(words)


def word_starts(tokens: Sequence[str | None]) -> int:
    def begins_word(token: str) -> bool:
        return bool(_UNKNOWN.match(token) or not (_SPECIAL.match(token) or token.startswith("##")))

    return sum(1 << at for at, token in enumerate(tokens) if begins_word(token or ""))


def _kind(tokens: Sequence[str]) -> str:
    plain = [each for each in tokens if each and not _SPECIAL.match(each)]
    if any(each.startswith(("##", "Ġ", "▁")) and len(each) > 2 for each in plain):
        return "pieces"
    return "characters" if sum(len(each) == 1 for each in plain) > 0.9 * len(plain) else "words"


def _joined(tokens: Iterable[str], kind: str) -> str:
    if kind == "characters":
        return "".join(tokens)
    spaced = " ".join(tokens)
    if kind == "pieces" and spaced != spaced.translate(_SPACES):
        return spaced.replace(" ", "").translate(_SPACES)
    return spaced.replace(" ##", "")


def _by_id(value: Any) -> list[str] | None:
    """List the tokens of a mapping to ids, or of a tokenizer. Return ``None`` for all else."""
    if type(value) is getattr(sys.modules.get("tokenizers"), "Tokenizer", None):
        value = value.get_vocab()
    if not issubclass(type(value), dict) or dict.__len__(value) < _SMALLEST_VOCABULARY:
        return None
    size = dict.__len__(value)
    token, number = next(iter(dict.items(value)))
    if not (isinstance(token, str) and type(number) is int):
        return None
    by_id = [""] * (size + 8)
    for token, number in list(dict.items(value)):
        if not (isinstance(token, str) and type(number) is int and 0 <= number < len(by_id)):
            return None
        by_id[number] = by_id[number] or token
    while not by_id[-1]:
        by_id.pop()
    return by_id if sum(map(bool, by_id)) > 0.9 * size else None  # counts of words repeat
