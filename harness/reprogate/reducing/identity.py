"""Deciding whether a command failed in the same way on other rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from reprogate.api.stops import Stopped
from reprogate.messages.signature import signature
from reprogate.worker.commands import Ending

Hide = Callable[[str], str]

_NUMBER = re.compile(r"(?<![\w.])(?P<code>(?i:code|errno|error|status|signal):? )?(?P<n>\d+)\b")
_SEVERAL = re.compile(r"<n>(?:(?:[,;] ?| and |[ x-]|, \.\.\., )<n>)+(?:,? ?\.\.\.)?|<n>,")
_PLURAL = re.compile(r"\b(?:is|are|has|have|was|were)\b|(?<=[a-z]{2})(?:e?s|e|\(s\))(?!\w)")
_QUOTATIONS = re.compile(r"""['"]?<data>(?:[^\w<]{0,4}<data>)*[^\w<\s]{0,4}""")
_NO_FILE_IS_THIS_BIG = 2**31 - 1


def identity(stop: Stopped, hide: Hide) -> str:
    """Give a signature less the row numbers, counts and shapes that change as a file shrinks.

    Error codes stay, and so does a number too large to be a count, such as 4294967295.
    """

    def generalise(found: re.Match[str]) -> str:
        telling = found["code"] or len(found["n"]) > 10 or int(found["n"]) >= _NO_FILE_IS_THIS_BIG
        return found[0] if telling else "<n>"

    text = _NUMBER.sub(generalise, signature(stop.kind, hide(stop.summary)))
    return _QUOTATIONS.sub("<data>", _SEVERAL.sub("<n>", text))


def alike(one: str, other: str) -> bool:
    """Compare two identities, for which "1 row is" and "2 rows are" are the same."""
    return _PLURAL.sub("", one) == _PLURAL.sub("", other)


class Failure:
    """The failure being kept alive: the first run's, or whatever ``match`` finds in the output."""

    def __init__(self, first: Ending, hide: Hide, match: re.Pattern[str] | None) -> None:
        self._first = first
        self._hide = hide
        self._match = match

    def __str__(self) -> str:
        if self._match is not None:
            return f"output that matches {self._match.pattern}"
        assert self._first.stop is not None
        return identity(self._first.stop, self._hide)

    def recurs_in(self, ending: Ending, also_hide: Sequence[Hide] = ()) -> bool:
        """``also_hide`` holds other ways to take a scrubbed file's values out of its error."""
        original, stop = self._first.stop, ending.stop
        if self._match is not None:
            return (stop is None) == (original is None) and bool(self._match.search(ending.output))
        if stop is None or original is None:
            return False
        # The error may use, for reasons of its own, words that only one of the files holds.
        readings = [(self._hide, self._hide), (str, str), *((self._hide, h) for h in also_hide)]
        return any(alike(identity(original, then), identity(stop, now)) for then, now in readings)
