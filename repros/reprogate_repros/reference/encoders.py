"""For each task: from rows to batches, and from the model's logits back to predictions."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy
import pandas
from numpy.typing import NDArray

from reprogate_repros.reference.batches import Batch, batches
from reprogate_repros.reference.guards import DataError, Guards
from reprogate_repros.reference.model import Classifier, Head
from reprogate_repros.reference.rows import IGNORED, LabelKeys
from reprogate_repros.reference.tokenizer import (
    PAIR_ROLES,
    TOO_FEW_TOKENS,
    PieceTokenizer,
    WordTokenizer,
)

SEED = 0
# Rarer words would let it learn its pairs by heart, and not compare their texts.
_LEAST_IN_PAIRS = 8
_SHAPES = 4  # of a word: plain, capitalised, in capitals, or with a digit
Logits = NDArray[Any]


class Encoder:
    """The vocabulary and label keys of one set of training rows, with one class each."""

    kind = Head()
    least_uses = 1  # of a word, for it to be known

    def __init__(
        self, train: pandas.DataFrame, guards: Guards, pretrained: Path | None = None
    ) -> None:
        self.guards, self._pretrained = guards, pretrained
        if pretrained:
            from reprogate_repros.reference.pretrained import PretrainedTokenizer

            self.tokenizer: WordTokenizer = PretrainedTokenizer(pretrained)
        else:
            self.tokenizer = self._tokenizer(train)
        self._embedded = self.tokenizer.size
        self._labels = train["label"]
        self._seen = [name for label in self._labels for name in self._names(label)]
        self.keys = LabelKeys(self._seen)
        self.outputs = len(self.keys.classes)
        self._classes = self.keys.classes if guards.one_mapping else [*dict.fromkeys(self._seen)]
        if "text_pair" in train:
            self.kind = self.kind._replace(roles=PAIR_ROLES)

    def batches(self, rows: pandas.DataFrame, seed: int | None = None) -> Iterable[Batch]:
        if self.guards.vocabulary and self.tokenizer.size > self._embedded:
            raise DataError(
                f"the tokenizer has {self.tokenizer.size} tokens and the embedding "
                f"{self._embedded} rows: resize the embedding after adding tokens"
            )
        return batches(*self._encode(rows), seed, self.kind.per_token)

    def new_model(self) -> Classifier:
        """Make a model sized for this vocabulary and these labels, always with the same weights."""
        if self._pretrained:
            from reprogate_repros.reference.pretrained import PretrainedClassifier

            return PretrainedClassifier(
                self._pretrained, self.outputs, SEED, self.guards, self.kind
            )
        return Classifier(self._embedded, self.outputs, SEED, self.guards, self.kind)

    def decode(self, rows: pandas.DataFrame, logits: Sequence[Logits]) -> list[Any]:
        """Return each row's prediction. ``logits`` has an entry for each row."""
        return [self._classes[each.argmax()] for each in logits]

    def _tokenizer(self, train: pandas.DataFrame) -> WordTokenizer:
        least = _LEAST_IN_PAIRS if "text_pair" in train else self.least_uses
        return WordTokenizer([*train["text"], *train.get("text_pair", ())], least)

    def _names(self, label: object) -> list[Any]:
        return [label]

    def _encode(self, rows: pandas.DataFrame) -> tuple[list[list[int]], list[Any]]:
        texts = rows["text"].tolist()
        if "text_pair" in rows:
            ids = self.tokenizer.encode_pairs(texts, rows["text_pair"].tolist(), self.guards)
        else:
            ids = self.tokenizer.encode(texts, self.guards)
        return ids, self._targets(rows["label"].tolist())

    def _targets(self, labels: list[Any]) -> list[Any]:
        return list(self.keys.targets(labels, self.guards).tolist())


class SetEncoder(Encoder):
    kind, least_uses = Head("sets"), 3

    def decode(self, rows: pandas.DataFrame, logits: Sequence[Logits]) -> list[Any]:
        may_be_empty = "[]" in set(self._labels)

        def chosen(scores: Logits) -> Iterable[int]:
            if not self.guards.sigmoid:
                scores = scores - numpy.logaddexp.reduce(scores) + numpy.log(2)
            above = numpy.flatnonzero(scores > 0)
            return above if len(above) or may_be_empty else [int(scores.argmax())]

        return [[self._classes[at] for at in chosen(each)] for each in logits]

    def _names(self, label: object) -> list[Any]:
        return _as_list(label)

    def _targets(self, labels: list[Any]) -> list[Any]:
        hot = numpy.zeros((len(labels), self.outputs), "f" if self.guards.float_targets else "i")
        for row, label in zip(hot, labels):
            targets = self.keys.targets(self._names(label), self.guards)
            row[targets[targets != IGNORED]] = 1
        return list(hot.tolist())


class ScoreEncoder(Encoder):
    kind, least_uses = Head("score"), 3

    def __init__(
        self, train: pandas.DataFrame, guards: Guards, pretrained: Path | None = None
    ) -> None:
        super().__init__(train, guards, pretrained)
        scores = train["label"].astype(float)
        self.outputs, self._mean, self._spread = 1, scores.mean(), scores.std() or 1

    def decode(self, rows: pandas.DataFrame, logits: Sequence[Logits]) -> list[Any]:
        return [float(each[0] * self._spread + self._mean) for each in logits]

    def _targets(self, labels: list[Any]) -> list[Any]:
        return [[float((float(label) - self._mean) / self._spread)] for label in labels]


class TagEncoder(Encoder):
    kind = Head(per_token=True, roles=(_SHAPES + 1) ** 3)  # the shapes of a word and its neighbours

    def decode(self, rows: pandas.DataFrame, logits: Sequence[Logits]) -> list[Any]:
        """A word past the model's length gets the commonest tag."""
        usual = max(self.keys.classes, key=self._seen.count)
        return [
            [self._classes[scores[at].argmax()] if at < len(ids) else usual for at in places]
            for scores, (ids, places) in zip(logits, self._pieces(rows))
        ]

    def _tokenizer(self, train: pandas.DataFrame) -> WordTokenizer:
        return PieceTokenizer(word for text in train["text"] for word in _as_list(text))

    def _names(self, label: object) -> list[Any]:
        return _as_list(label)

    def _encode(self, rows: pandas.DataFrame) -> tuple[list[list[int]], list[Any]]:
        pieces, targets = self._pieces(rows), []
        for (ids, places), label in zip(pieces, rows["label"]):
            tags = dict(zip(places, self._targets(self._names(label))))
            targets.append([tags.get(at, IGNORED) for at in range(len(ids))])
        return [ids for ids, _ in pieces], targets

    def _pieces(self, rows: pandas.DataFrame) -> list[tuple[list[int], list[int]]]:
        """Return each sentence's ids, and the place among them of each word's tag."""
        sentences, guards = [_as_list(text) for text in rows["text"]], self.guards
        words = list({word for each in sentences for word in each})
        tokenizer = self.tokenizer
        pieces = dict(zip(words, tokenizer.ids(words)))
        most = tokenizer.most - len(tokenizer.closing) if guards.truncation else None
        most = most if guards.whole_sentence else TOO_FEW_TOKENS
        found = []
        for sentence in sentences:
            ids, places = list(tokenizer.opening), list[int]()
            shapes = [_SHAPES, *map(_shape, sentence), _SHAPES]
            for number, word in enumerate(sentence):
                places.append(len(ids) if guards.realign else number)
                role = int(numpy.ravel_multi_index(shapes[number : number + 3], (_SHAPES + 1,) * 3))
                ids += [tokenizer.with_role(id, role) for id in pieces[word] or [tokenizer.unknown]]
            ids = [*ids[:most], *tokenizer.closing]
            found.append((ids or [tokenizer.unknown] * guards.empty_text, places))
        return found


def _as_list(cell: object) -> list[Any]:
    """Read a JSON list. A missing value stays in its place, for the libraries to meet."""
    return list(json.loads(cell or "[]")) if isinstance(cell, str) else [cell]


def _shape(word: str) -> int:
    if any(map(str.isdigit, word)):
        return 3
    return word[:1].isupper() + (len(word) > 1 and word.isupper())


ENCODERS = {
    "single-label": Encoder,
    "multi-label": SetEncoder,
    "score": ScoreEncoder,
    "tokens": TagEncoder,
}
