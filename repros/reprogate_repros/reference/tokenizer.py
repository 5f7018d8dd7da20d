"""A word-level Hugging Face tokenizer whose vocabulary comes from the training rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from reprogate_repros.reference.guards import Guards

PAD, UNKNOWN = 0, 1
MAX_TOKENS = 128
TOO_FEW_TOKENS = 8
PAIR_ROLES = 4
_STEM = 5  # letters in a word's first piece
_MOST_WORDS = 20_000
# The pieces that pre_tokenizers.Whitespace makes. tokenizers 1.0 has no trainers to count them.
_PIECE = re.compile(r"\w+|[^\w\s]+")


class WordTokenizer:
    most, unknown = MAX_TOKENS, UNKNOWN
    opening: Sequence[int] = ()  # the special tokens around a text
    closing: Sequence[int] = ()

    def __init__(self, training_texts: Iterable[object], least: int = 1) -> None:
        """A word that occurs fewer than ``least`` times is unknown."""
        counts: Counter[str] = Counter()
        for text in training_texts:
            if isinstance(text, str):
                counts.update(_PIECE.findall(text.lower()))
        common = (word for word, count in counts.most_common(_MOST_WORDS) if count >= least)
        words = ["[PAD]", "[UNK]", *common]
        self._words: list[str] = []
        self.add_words(words)

    @property
    def size(self) -> int:
        return len(self._words)

    def add_words(self, words: Iterable[str]) -> None:
        """Give each new word the next id."""
        self._words = list(dict.fromkeys([*self._words, *words]))
        vocabulary = {word: index for index, word in enumerate(self._words)}
        tokenizer = Tokenizer(self._model(vocabulary))
        tokenizer.normalizer = normalizers.Lowercase()
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        # From tokenizers 1.0, only a compiled tokenizer encodes.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def _model(self, vocabulary: dict[str, int]) -> object:
        return models.WordLevel(vocabulary, unk_token="[UNK]")

    def ids(self, texts: Sequence[object]) -> list[list[int]]:
        return [list(encoding.ids) for encoding in self._tokenizer.encode_batch(list(texts))]

    def with_role(self, id: int, role: int) -> int:
        return id + self.size * role

    def encode_pairs(
        self, firsts: Sequence[object], seconds: Sequence[object], guards: Guards
    ) -> list[list[int]]:
        """Return each pair's ids. A token's role says which text has it, and if both do."""
        rows = []
        for texts, ids in zip(zip(firsts, seconds), zip(self.ids(firsts), self.ids(seconds))):
            words = [_PIECE.findall(str(text).lower()) for text in texts]
            known = [set(each) for each in words]
            first, second = (
                [
                    self.with_role(id, side + 2 * (word in known[1 - side]))
                    for id, word in zip(ids[side], [*words[side], *[""] * len(ids[side])])
                ]
                for side in (0, 1)
            )
            if guards.truncation and guards.both_texts:
                first = first[: max(MAX_TOKENS // 2, MAX_TOKENS - len(second))]
            cuts = guards.truncation or not guards.both_texts
            if not guards.whole_sentence:
                first, second = first[:TOO_FEW_TOKENS], second[:TOO_FEW_TOKENS]
            rows.append((first + second)[: MAX_TOKENS if cuts else None])
        return [ids or [UNKNOWN] for ids in rows] if guards.empty_text else rows

    def encode(self, texts: Sequence[object], guards: Guards) -> list[list[int]]:
        """Return each text's ids: with the guards on, between 1 and ``MAX_TOKENS`` of them."""
        rows = self.ids(texts)
        if guards.truncation:
            rows = [ids[:MAX_TOKENS] for ids in rows]
        if not guards.whole_sentence:
            rows = [ids[:TOO_FEW_TOKENS] for ids in rows]
        if guards.empty_text:
            # Attention over padding alone is 0/0, and one NaN row ruins every weight.
            rows = [ids or [UNKNOWN] for ids in rows]
        return rows


class PieceTokenizer(WordTokenizer):
    """WordPiece. A long word is cut into pieces, and one whose pieces are rare is unknown."""

    def __init__(self, training_words: Iterable[object]) -> None:
        counts: Counter[str] = Counter()
        for word in _PIECE.findall(" ".join(map(str, training_words)).lower()):
            rest = (f"##{word[at : at + 3]}" for at in range(_STEM, len(word), 3))
            counts.update([word[:_STEM], *rest])
        self._words = []
        common = (piece for piece, count in counts.most_common(_MOST_WORDS) if count > 1)
        self.add_words(["[PAD]", "[UNK]", *common])

    def _model(self, vocabulary: dict[str, int]) -> object:
        return models.WordPiece(vocabulary, unk_token="[UNK]")
