"""Finding where a message plainly quotes some rows, so that it reads the same whichever it quotes.

Every signature is made with these rules, so changing one turns known failures into regressions.
They do not keep rows private: ``PrivateRows`` does.
"""

import functools
import re
from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick

Span = tuple[int, int]
_Suspect = tuple[Span, str]  # it is a quotation if the rows hold this string

DATA = "<data>"
_RUN = 4  # this many words in the data's own order count as a quotation
_WORD = re.compile(r"\w+")
# In a log, an escape such as \n separates two words.
_LOGGED_WORD = re.compile(r"\\(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})|(\w+)")
QUOTED = re.compile(r"""(?<![^\Wb])(['"`])((?:(?!\1)[^\n]){1,2000})\1(?!\w)""")
_IDENTIFYING = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+|\b(?=\w*\d{3})\w{6,}")
# Words that errors quote for their own reasons. Hiding them would hide the cause.
_PUBLIC = {"text", "label", "labels", "loss", "logits", "nan", "none", "null", "na", "n a"}
_PUBLIC |= {"float", "str", "int", "list", "dict", "nonetype", "cpu", "cuda"}
_PIECE = 1 << 18


class Haystack:
    """Lines to search. It remembers each answer, since every cell's log asks much the same."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._text = "\n".join(lines)
        self._known: dict[str, bool] = {}

    def containing(self, needles: Iterable[str]) -> set[str]:
        """Return those of the needles that occur within a line."""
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


class Quotations:
    """Texts and labels that an error may quote."""

    def __init__(self, texts: Iterable[str | None], labels: Iterable[str | None] = ()) -> None:
        self._texts = {text for text in texts if text}
        self.labels = {
            label
            for label in labels
            if label and _phrase(label) not in _PUBLIC and not re.fullmatch(r"[-\d.\s]{0,5}", label)
        }

    def hide(self, text: str) -> str:
        """Replace each quotation from these rows with ``<data>``."""
        return cover(text, self.find(text))

    def find(self, text: str) -> list[Span]:
        if not text or not (self._texts or self.labels):
            return []
        suspects = [*self._quoted(text), *self._runs(text), *self._identifiers(text)]
        in_rows = self._haystack.containing(needle for _, needle in suspects)
        spans = [span for span, needle in suspects if needle in in_rows]
        for label in (each for each in self.labels if len(each) > 2 and each in text):
            spans += (m.span() for m in re.finditer(rf"(?<!\w){re.escape(label)}(?!\w)", text))
        return spans

    @functools.cached_property
    def _phrases(self) -> set[str]:
        return {_phrase(text) for text in (*self._texts, *self.labels)}

    @functools.cached_property
    def _haystack(self) -> Haystack:
        return Haystack(f" {phrase} " for phrase in self._phrases)

    def _quoted(self, text: str) -> Iterator[_Suspect]:
        for quoted in QUOTED.finditer(text):
            words = [found[1].lower() for found in _LOGGED_WORD.finditer(quoted[2]) if found[1]]
            if words and " ".join(words) not in _PUBLIC:
                # The last word may be cut short.
                yield quoted.span(2), f" {' '.join(words[:-1] if len(words) > 2 else words)} "

    def _runs(self, text: str) -> Iterator[_Suspect]:
        found = [word for word in _LOGGED_WORD.finditer(text) if word[1]]
        words = [word[1].lower() for word in found]
        for first in range(len(words)):
            for length in range(1, min(_RUN, len(words) - first) + 1):
                phrase = " ".join(words[first : first + length])
                span = found[first].start(), found[first + length - 1].end()
                whole_text = phrase in self._phrases and (length > 1 or len(phrase) > 11)
                if whole_text or length == _RUN:
                    yield span, f" {phrase} "
                # Scripts without spaces put a whole clause in one word.
                elif length == 1 and len(phrase) > _RUN and not phrase.isascii():
                    yield span, phrase

    def _identifiers(self, text: str) -> Iterator[_Suspect]:
        return ((found.span(), f" {_phrase(found[0])} ") for found in _IDENTIFYING.finditer(text))


def cover(text: str, spans: Iterable[Span]) -> str:
    """Replace each span with ``<data>``, and neighbouring ones with a single one."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], DATA]
        position = max(position, end)
    return re.sub(rf"{DATA}(?:[ \t]+{DATA})+", DATA, "".join([*pieces, text[position:]]))


def _phrase(text: str) -> str:
    return " ".join(_WORD.findall(text.lower()))
