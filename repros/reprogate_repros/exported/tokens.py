"""The folder's tokenizer, as a service would use it, and the texts that it is probed with."""

from __future__ import annotations

import functools
import json
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from reprogate_repros.exported.folder import UNREADABLE, Folder
from reprogate_repros.exported.problems import InferenceError, Unusable

_NO_LIMIT = 10**6  # transformers writes 1e30 where it knows none
_WORD_TEXTS = 16


class Encoded(NamedTuple):
    ids: list[int]
    types: list[int]


class Tokens:
    """It neither pads nor cuts: the probes do, since both are under test."""

    def __init__(self, folder: Folder) -> None:
        self.file = folder.settings("tokenizer.json", required=True)
        self.config = folder.settings("special_tokens_map.json")
        self.config |= folder.settings("tokenizer_config.json")
        try:
            made = Tokenizer.from_str(json.dumps(self.file | {"padding": None, "truncation": None}))
            # From tokenizers 1.0, only a compiled tokenizer encodes.
            self._tokenizer = made.compile() if hasattr(made, "compile") else made
        except Exception as error:
            fix = "Save it again, or upgrade tokenizers to the release that wrote it."
            raise Unusable(UNREADABLE, "tokenizer.json does not load", str(error), fix) from None
        self.vocabulary: dict[str, int] = dict(self._tokenizer.get_vocab())
        self.size = max(self.vocabulary.values(), default=-1) + 1
        self.padding = self.file.get("padding") or {}
        side = self.padding.get("direction") or self.config.get("padding_side")
        self.pads_left = str(side).lower() == "left"
        pads = [
            self.padding.get("pad_id"),
            *map(self.vocabulary.get, (self.special("pad") or "", "[PAD]", "<pad>")),
            folder.number("pad_token_id"),
        ]
        self.pad: int = next((id for id in pads if id is not None), 0)
        limits = {
            "tokenizer.json": (self.file.get("truncation") or {}).get("max_length"),
            "tokenizer_config.json": self.config.get("model_max_length"),
        }
        self.limits = {
            k: int(n)
            for k, n in limits.items()
            if isinstance(n, (int, float)) and 0 < n < _NO_LIMIT
        }

    def special(self, role: str) -> str | None:
        """Return the token that the settings name for a role, such as ``cls``."""
        named = self.config.get(f"{role}_token")
        return named.get("content") if isinstance(named, dict) else named

    def encode(self, texts: Sequence[Any], framed: bool = True) -> list[Encoded]:
        """Encode texts, or pairs of them. ``framed`` adds the special tokens."""
        try:
            found = self._tokenizer.encode_batch(list(texts), add_special_tokens=framed)
        except Exception as error:
            raise InferenceError(error) from None
        return [Encoded(list(each.ids), list(each.type_ids)) for each in found]

    @functools.cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that go before a text, and those that go after it."""
        text = self.texts[-1]
        bare, whole = self.encode([text], False)[0].ids, self.encode([text])[0].ids
        start = next((at for at in range(len(whole)) if whole[at : at + len(bare)] == bare), 0)
        return whole[:start], whole[start + len(bare) :]

    def cut(self, row: Encoded, most: int) -> Encoded:
        """Shorten a row, and keep its closing special tokens."""
        if len(row.ids) <= most:
            return row
        closing = min(len(self.frame[1]), most)
        return Encoded(*(each[: most - closing] + each[len(each) - closing :] for each in row))

    def filled(self, length: int, seed: int = 0) -> Encoded:
        """Make a row of exactly this many tokens. Each seed gives other words."""
        before, after = self.frame
        pick = random.Random(seed).random
        body = [self._known[int(pick() * len(self._known))] for _ in range(length)]
        ids = [*before, *body[len(before) + len(after) :], *after][:length]
        return Encoded(ids, [0] * length)

    @functools.cached_property
    def words(self) -> list[str]:
        """The vocabulary's own lower-case words, commonest first as a rule."""
        ordered = sorted(self.vocabulary, key=self.vocabulary.__getitem__)
        bare = (token.lstrip("\u0120\u2581") for token in ordered[:5000])
        return [w for w in bare if len(w) > 1 and w.isalpha() and w.islower()][:1000] or ordered

    @functools.cached_property
    def texts(self) -> list[str]:
        """English sentences, then texts of its own words, in case it knows no English."""
        pick = random.Random(0).random
        own = (
            " ".join(self.words[int(pick() * len(self.words))] for _ in range(3 + at % 7))
            for at in range(_WORD_TEXTS)
        )
        return [*SENTENCES, *own]

    @functools.cached_property
    def _known(self) -> list[int]:
        rows = self.encode(self.texts[-_WORD_TEXTS:], False)
        return sorted({id for row in rows for id in row.ids} - {self.pad}) or [self.size - 1]


# Users' baselines store predictions of these, so they must not change.
SENTENCES = (
    "I loved it.",
    "This was awful.",
    "The food was great and the staff were friendly.",
    "The service was slow and the soup was cold.",
    "What a wonderful film!",
    "A dull, lifeless movie with terrible acting.",
    "Best phone I have ever owned.",
    "It broke after two days, so do not buy it.",
    "We will definitely come back.",
    "I want my money back.",
    "Not bad, but not very good either.",
    "Everything was delicious and fresh.",
    "The worst experience of my life.",
    "Highly recommended, excellent value.",
    "Rude waiter, dirty tables, never again.",
    "Thank you so much, that made me happy.",
    "I am angry and disappointed.",
    "How do I reset my card PIN?",
    "My transfer has not arrived yet.",
    "Please cancel order 4821.",
    "WIN a FREE prize now, call 0800 123!",
    "See you at lunch tomorrow.",
    "The Bank of England raised rates on Monday.",
    "Apple shares fell 3% in New York.",
    "Brazil beat Germany in the World Cup final.",
    "NASA launched a new telescope.",
    "Marie Curie moved from Warsaw to Paris.",
    "The United Nations met in Geneva.",
    "Patients reported fever and mild headache.",
    "Who wrote this book, and when?",
    "The café serves a fine crème brûlée.",
    "It isn't what I'd hoped for.",
)

AWKWARD = {
    "empty": "",
    "blank": " \t\r\n",
    "one letter": "a",
    "punctuation": "?!...",
    "emoji": "\U0001f642\U0001f44d\U0001f3fd",
    "control characters": "a\x00b\x1b\u200b\ufeff",
    "Chinese": "\u8fd9\u5f88\u597d",
    "Arabic": "\u0645\u0631\u062d\u0628\u0627",
    "Hangul": "\uc88b\uc544\uc694",
    "combining marks": "e\u0301\u0302 \ufb01",
    "special tokens": "[SEP] [PAD] </s> <pad> [MASK]",
}
