"""Finding the catalogue's patterns in a log, in time linear in its size.

One Aho-Corasick pass finds each pattern's key phrase. Only there is the pattern itself tried.
"""

import bisect
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ahocorasick_rs import AhoCorasick

from reprogate.api.fault import Fault
from reprogate.causes.logs import Block

_REACH = 2048  # how far a match may extend from its phrase
_SHORTEST_PHRASE = 4
# In a pattern: escapes and classes; an innermost group; and what ends a run of plain text.
_NOT_PLAIN = re.compile(r"\\[xuUN\d]\w*|\\.|\[\^?\]?(?:\\.|[^\]])*\]", re.DOTALL)
_GROUP = re.compile(r"\([^()]*\)")
_BREAK = re.compile(r".(?:[?*]|\{[^}]*\})+|[.^$+]|[^ -~]", re.DOTALL)
_CONTEXT = 160
_WARNING = re.compile(r"\wWarning:|\[W[: ]|\bWARN(?:ING)?\b")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


@dataclass(frozen=True)
class Match:
    fault: Fault
    kind: str  # of its pattern: signature, hint or warning
    is_warning: bool
    line: int
    text: str
    facts: dict[str, str | int]


class Matcher:
    """Finds each pattern's first match in a log, preferring one that is not in a warning."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self._patterns = [
            (fault, pattern, kind)
            for fault in faults
            for kind in ("signature", "hint", "warning")
            for pattern in getattr(fault, f"{kind}s")
        ]
        by_phrase = defaultdict(list)
        for index, (_, pattern, _) in enumerate(self._patterns):
            for phrase in key_phrases(pattern):
                by_phrase[phrase].append(index)
        self._everywhere = by_phrase.pop("", [])
        self._owners = list(by_phrase.values())
        self._phrases = AhoCorasick(list(by_phrase))
        self._found: dict[int, Match] = {}

    @property
    def matches(self) -> list[Match]:
        return [self._found[index] for index in sorted(self._found)]

    def feed(self, block: Block) -> None:
        """Search a block with its lines joined by spaces, then by nothing, to undo any wrapping."""
        spaced = "\n".join(block.lines)
        spaced = _ESCAPED_SPACE.sub(" ", spaced) if "\\" in spaced else spaced
        self._search(block, [" ".join(line.split()) for line in spaced.split("\n")], " ")
        self._search(block, block.lines, "")

    def _search(self, block: Block, lines: list[str], glue: str) -> None:
        text = glue.join(filter(None, lines))
        ends: list[int] = []
        for index, start, end in self._windows(text):
            earlier = self._found.get(index)
            if earlier and not earlier.is_warning:
                continue
            fault, pattern, kind = self._patterns[index]
            tried = re.compile(pattern, re.IGNORECASE).finditer(text, start, end)
            found = next(filter(_is_valid, tried), None)
            if found is None:
                continue
            ends = ends or [*itertools.accumulate(len(x) + len(glue) * bool(x) for x in lines)]
            first, last = (bisect.bisect(ends, at) for at in (found.start(), found.end() - 1))
            begin = max(ends[first - 1] if first else 0, found.start() - _CONTEXT)
            shown = text[begin : min(ends[last], found.end() + _CONTEXT)].strip()
            # Python puts a warning's text on the line below its category as often as beside it.
            above = (
                lines[first - 1][-12:] if first and lines[first - 1].endswith("Warning:") else ""
            )
            warning = bool(_WARNING.search(above + text[begin : found.start()]))
            if earlier is None or not warning:
                facts = {name: _typed(value) for name, value in found.groupdict().items() if value}
                line = block.first_line + first
                self._found[index] = Match(fault, kind, warning, line, shown, facts)

    def _windows(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Yield ``(pattern index, start, end)`` around each key phrase, merging overlaps."""
        # lower() may lengthen other scripts, which would shift every position.
        lowered = text.lower() if text.isascii() else text.encode().lower().decode()
        windows: dict[int, list[list[int]]] = defaultdict(list)
        for phrase, start, end in self._phrases.find_matches_as_indexes(lowered, overlapping=True):
            spans = windows[phrase]
            if spans and start - _REACH <= spans[-1][1]:
                spans[-1][1] = end + _REACH
            else:
                spans.append([max(0, start - _REACH), end + _REACH])
        for phrase, spans in windows.items():
            yield from (
                (index, start, end) for index in self._owners[phrase] for start, end in spans
            )
        yield from ((index, 0, len(text)) for index in self._everywhere)


@functools.cache
def key_phrases(pattern: str) -> list[str]:
    """Return lower-case phrases of which every match holds one, or ``[""]`` if there are none.

    Each is the longest plain text of one alternative, outside any group.
    """
    text, groups = _NOT_PLAIN.sub("\0", pattern), 1
    while groups:
        text, groups = _GROUP.subn("\0", text)
    phrases = [max(_BREAK.split(each), key=len).lower() for each in text.split("|")]
    usable = min(map(len, phrases)) >= _SHORTEST_PHRASE and not re.match(r"\(\?\w*x", pattern)
    return phrases if usable else [""]


def _is_valid(found: re.Match[str]) -> bool:
    """Reject an empty match, and one whose captured ``length`` is within its ``limit``."""
    length, limit = (_typed(found.groupdict().get(name) or "") for name in ("length", "limit"))
    if isinstance(length, int) and isinstance(limit, int) and length <= limit:
        return False
    return found.end() > found.start()


def _typed(value: str) -> str | int:
    return int(value) if re.fullmatch(r"-?[0-9]{1,30}", value) else value
