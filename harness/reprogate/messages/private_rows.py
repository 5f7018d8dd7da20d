"""Finding what a message quotes from the user's rows, for ``redact`` to hide."""

import functools
import re
from collections.abc import Iterable, Iterator

_DATA = "<data>"
_RUN = 4  # this many words in the data's own order count as a quotation
_WORD = re.compile(r"\w+")
# In a log, an escape such as \n separates two words.
_LOGGED_WORD = re.compile(r"\\(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})|(\w+)")
_QUOTED = re.compile(r"""(?<![^\Wb])(['"`])((?:(?!\1)[^\n]){1,2000})\1(?!\w)""")
_IDENTIFYING = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+|\b(?=\w*\d{3})\w{6,}")
# Words that errors quote for their own reasons. Hiding them would hide the cause.
_PUBLIC = {"text", "label", "labels", "loss", "logits", "nan", "none", "null", "na", "n a"}
_PUBLIC |= {"float", "str", "int", "list", "dict", "nonetype", "cpu", "cuda"}


class PrivateRows:
    """Texts and labels that must not be shown, whole or in part."""

    def __init__(self, texts: Iterable[str | None], labels: Iterable[str | None] = ()) -> None:
        self._texts = {text for text in texts if text}
        self._labels = {
            label
            for label in labels
            if label and _phrase(label) not in _PUBLIC and not re.fullmatch(r"[-\d.\s]{0,5}", label)
        }

    def hide(self, text: str) -> str:
        """Replace each quotation from these rows with ``<data>``."""
        if not text or not (self._texts or self._labels):
            return text
        pieces: list[str] = []
        position = 0
        for start, end in sorted([*self._quotations(text), *self._runs(text), *self._names(text)]):
            if start > position or not pieces:
                pieces += [text[position:start], _DATA]
            position = max(position, end)
        hidden = "".join([*pieces, text[position:]])
        return re.sub(rf"{_DATA}(?:[ \t]+{_DATA})+", _DATA, hidden)

    @functools.cached_property
    def _phrases(self) -> set[str]:
        return {_phrase(text) for text in (*self._texts, *self._labels)}

    @functools.cached_property
    def _haystack(self) -> str:
        return "".join(f" {phrase} \n" for phrase in self._phrases)

    @functools.cached_property
    def _vocabulary(self) -> set[str]:
        return {word for phrase in self._phrases for word in phrase.split()}

    def _occurs(self, words: list[str]) -> bool:
        return self._vocabulary.issuperset(words) and f" {' '.join(words)} " in self._haystack

    def _quotations(self, text: str) -> Iterator[tuple[int, int]]:
        for quoted in _QUOTED.finditer(text):
            words = [found[1].lower() for found in _LOGGED_WORD.finditer(quoted[2]) if found[1]]
            # The last word may be cut short.
            whole = self._occurs(words) or (len(words) > 2 and self._occurs(words[:-1]))
            if words and whole and " ".join(words) not in _PUBLIC:
                yield quoted.span(2)

    def _runs(self, text: str) -> Iterator[tuple[int, int]]:
        found = [word for word in _LOGGED_WORD.finditer(text) if word[1]]
        words = [word[1].lower() for word in found]
        for first in range(len(words)):
            for length in range(1, min(_RUN, len(words) - first) + 1):
                run = words[first : first + length]
                phrase = " ".join(run)
                # Scripts without spaces put a whole clause in one word.
                clause = length == 1 and len(phrase) > _RUN and not phrase.isascii()
                whole_text = phrase in self._phrases and (length > 1 or len(phrase) > 11)
                if (
                    whole_text
                    or (clause and phrase in self._haystack)
                    or (length == _RUN and self._occurs(run))
                ):
                    yield found[first].start(), found[first + length - 1].end()

    def _names(self, text: str) -> Iterator[tuple[int, int]]:
        for found in _IDENTIFYING.finditer(text):
            if self._occurs(_phrase(found[0]).split()):
                yield found.span()
        for label in self._labels:
            if len(label) > 2 and label in text:
                for found in re.finditer(rf"(?<!\w){re.escape(label)}(?!\w)", text):
                    yield found.span()


def _phrase(text: str) -> str:
    return " ".join(_WORD.findall(text.lower()))
