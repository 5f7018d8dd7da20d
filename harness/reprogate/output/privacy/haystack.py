"""Asking which of many strings occur in a large text, in one pass over it."""

from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick

_PIECE = 1 << 18


class Haystack:
    """Lines to search. It remembers each answer, since every cell's log asks much the same."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._text = "\n".join(lines)
        self._known: dict[str, bool] = {}

    def holding(self, needles: Iterable[str]) -> set[str]:
        """Give those of the needles that occur within a line."""
        asked = set(filter(None, needles))
        new = asked - self._known.keys()
        unfound, searcher = set(new), None
        for piece in self._pieces():
            if not unfound:
                break
            # A needle that was found is dropped, or a common one would match a million times.
            searcher = searcher or AhoCorasick(unfound)
            if found := set(searcher.find_matches_as_strings(piece, overlapping=True)):
                unfound, searcher = unfound - found, None
        self._known |= {needle: needle not in unfound for needle in new}
        return {needle for needle in asked if self._known[needle]}

    def _pieces(self) -> Iterator[str]:
        start = 0
        while start < len(self._text):
            end = self._text.find("\n", start + _PIECE) + 1 or len(self._text)
            yield self._text[start:end]
            start = end
