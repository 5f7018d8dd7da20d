"""A model's scores on a sample of rows: against their labels, and against another model's."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy

from reprogate import Cell, Finding, Row, Unjudged
from reprogate_repros.exported.folder import are_placeholders
from reprogate_repros.exported.model import ENCODER, MULTI, OTHER, SCORE, SINGLE, TAGS, Model
from reprogate_repros.exported.problems import NotJudged, Seen, listed
from reprogate_repros.exported.session import Array
from reprogate_repros.exported.tokens import Encoded

_MOST_ROWS = 2000
_WRONG = "model-misses-labels"
_ENOUGH_ROWS = 20
_LEAST_METRIC = 0.1  # of a correlation or an F1: below it, nothing is predicted
# The least difference that is a fault, as a share of how much scores vary between rows.
_MOST_NOISE = {"full": 0.03, "half": 0.15, "quantized": 0.6}
_ROUNDING = {"full": 1e-4, "half": 5e-3, "quantized": 5e-2}  # as a share of the largest score
_CLEAR_MARGIN = 0.1
_MOST_FLIPS = 0.1
_ENOUGH = 4


class Sample:
    """The user's rows, spread evenly over a long file. With no ``rows``, built-in texts."""

    def __init__(self, cell: Cell, model: Model) -> None:
        self._model = model
        usable = [
            (n, r) for n, r in enumerate(cell.model.rows, 1) if r.text and r.label is not None
        ]
        self.usable = len(usable)
        count = min(len(usable), _MOST_ROWS)
        chosen = [usable[at * len(usable) // count] for at in range(count)]
        self._numbers = [number for number, _ in chosen]
        self.rows: list[Row] = [row for _, row in chosen]
        texts = ([text or "" for text in cell.task.texts(row)] for row in self.rows)
        self.texts: list[Any] = [tuple(t) if len(t) > 1 else t[0] for t in texts]
        self.texts = self.texts or model.tokens.texts

    @functools.cached_property
    def encoded(self) -> list[Encoded]:
        return self._model.encode(self.texts)

    def name(self, indexes: Sequence[int]) -> str:
        """Name the user's rows by number, and never by text."""
        if not (self.rows and indexes):
            return ""
        return f"rows {listed([self._numbers[at] for at in indexes])}"

    def by_word(self, scores: Sequence[Array]) -> Sequence[Array]:
        """Keep, of a tagger's scores, those of each word's first piece. Others stay as they are."""
        if self._model.head != TAGS:
            return scores
        return [
            each[[at for at in starts if at < len(each)]]
            for each, starts in zip(scores, self._starts)
        ]

    @functools.cached_property
    def _starts(self) -> list[list[int]]:
        tokens, found = self._model.tokens, []
        for text in self.texts:
            first, *rest = text.split()
            pieces = tokens.encode([first, *(f" {word}" for word in rest)], False)
            ends = numpy.cumsum([len(tokens.frame[0]), *(len(each.ids) for each in pieces)])
            found.append(ends[:-1].tolist())
        return found


class Scoring:
    """Predictions against labels. ``metrics`` is empty if those match none of the model's."""

    def __init__(self, cell: Cell, model: Model, sample: Sample, scores: Sequence[Array]) -> None:
        task, rows = cell.task, sample.rows
        if task.name != model.head and (task.name, model.head) != (MULTI, SINGLE):
            raise Unjudged(
                f"the rows are {task.name}, and {model.name} has a {model.head} head. Give other "
                "rows, or read these otherwise with --task"
            )
        self._cell, self._sample = cell, sample
        self.metrics: dict[str, float] = {}
        self.is_guessed = False
        self._classes = task.classes(rows)
        if task.name == SCORE:
            self.predicted = [str(numpy.nan_to_num(each[0, 0])) for each in scores]
        else:
            if task.name == MULTI:
                least = _threshold(numpy.concatenate(scores))
                self._ids = [numpy.flatnonzero(each > least).tolist() for each in scores]
            else:
                self._ids = [each.argmax(1).tolist() for each in sample.by_word(scores)]
            names = _match(self._classes, model.folder.labels, model.width)
            self.is_guessed = names is None
            if names is None and task.name != SINGLE:
                return
            self.predicted = self._labels(names or self._best_names())
        self.metrics = cell.measure(rows, self.predicted)

    @property
    def value(self) -> float:
        return self.metrics[self._cell.task.metric]

    def judge(self) -> Seen:
        """Find what needs no other model to show: permuted labels, one class, or mere chance."""
        task, rows = self._cell.task, self._sample.rows
        if self.is_guessed:
            how = ": each class was given the label that fits it best" if self.metrics else ""
            yield NotJudged(f"the label map, since the rows' labels are not the model's{how}")
        if not self.metrics:
            return
        if len(rows) < _ENOUGH_ROWS:
            yield NotJudged(f"{task.metric_name}, on fewer than {_ENOUGH_ROWS} rows")
            return
        reached = f"{task.metric_name} {self.value:.2f}"
        if task.name != SINGLE:
            if self.value < _LEAST_METRIC:
                summary = "its predictions do not follow the rows' labels"
                yield Finding(_WRONG, summary, evidence=[reached])
            return
        counts = Counter(row.label for row in rows)
        if len(counts) < 2:
            yield NotJudged(f"{task.metric_name}, since the rows have only one class")
            return
        chance = 1 / len(counts)
        error = math.sqrt(chance * (1 - chance) * sum(1 / n for n in counts.values())) / len(counts)
        best = self._cell.measure(rows, self._labels(self._best_names()))
        macro = self.metrics["macro_accuracy"]
        gain = best["macro_accuracy"] - max(macro, chance)
        if gain > max(0.1, 2.58 * error) and best["accuracy"] > self.value + 0.1:
            detail = f"{reached}, and {best['accuracy']:.2f} with the labels in another order"
            fix = "Put id2label in the order that training used, or fix the rows' labels."
            summary = "the label map is permuted against the rows' labels"
            yield Finding("classes-swapped", summary, fix, evidence=[detail])
        elif len(set(self.predicted)) == 1 and len(rows) - max(counts.values()) >= _ENOUGH_ROWS / 2:
            yield Finding(_WRONG, "it has collapsed to one class", evidence=[reached])
        elif macro + error < 0.75 and macro < chance + 2.58 * error:
            yield Finding(_WRONG, "it is no better than chance", evidence=[reached])

    def _labels(self, names: dict[int, str]) -> list[str]:
        order = sorted if self._cell.task.name == MULTI else list
        return [
            self._cell.task.names_apart.join(order(names.get(id, f"#{id}") for id in ids))
            for ids in self._ids
        ]

    def _best_names(self) -> dict[int, str]:
        pairs = Counter((ids[0], str(row.label)) for ids, row in zip(self._ids, self._sample.rows))
        names: dict[int, str] = {}
        for (id, label), _ in pairs.most_common():
            if id not in names and label not in names.values():
                names[id] = label
        return names


def _threshold(scores: Array) -> float:
    """Return the score above which a label is present: 0.5 for probabilities, 0 for logits."""
    return 0.5 if ((scores >= 0) & (scores <= 1)).all() else 0


def _match(classes: Sequence[str], own: list[str], width: int) -> dict[int, str] | None:
    """Return the rows' label for each of the model's ids: by name, by a name's start, or as ids."""

    def plain(name: str) -> str:
        return name.strip().casefold().removeprefix("__label__")

    if not are_placeholders(own) or set(classes) <= set(own):
        for fits in (
            str.__eq__,
            lambda a, b: min(len(a), len(b)) > 2 and (a.startswith(b) or b.startswith(a)),
        ):
            names = {
                id: c for id, name in enumerate(own) for c in classes if fits(plain(c), plain(name))
            }
            if len(set(names.values())) == len(names) > len(classes) / 2:
                return dict(enumerate(own)) | names
    numbers = [plain(name).removesuffix(".0") for name in classes]
    if all(number.isdecimal() and int(number) < width for number in numbers):
        return dict(zip(map(int, numbers), classes))
    return None


def decide(head: str, scores: Array) -> tuple[Array, Array] | None:
    """Return each line's decision and its margin. Several labels have a decision each."""
    if head == MULTI:
        over = (scores - _threshold(scores)).ravel()
        return over > 0, numpy.abs(over)
    if head not in (SINGLE, TAGS) or scores.shape[1] < 2:
        return None
    ordered = numpy.sort(scores, 1)
    return scores.argmax(1), ordered[:, -1] - ordered[:, -2]


def judge_difference(
    cell: Cell,
    model: Model,
    sample: Sample,
    expected: Sequence[Array],
    found: Sequence[Array],
    other: str,
) -> Finding | str:
    """Return a problem if the model's scores differ harmfully from ``other``'s, and else a note."""
    compared, precision, loss = (
        _Comparison(model.head, expected, found),
        model.graph.precision,
        None,
    )
    if sample.rows and model.head not in (ENCODER, OTHER):
        ours, theirs = (Scoring(cell, model, sample, each) for each in (found, expected))
        if ours.metrics and theirs.metrics:
            loss = cell.fall(sample.rows, theirs.predicted, ours.predicted)
    detail = "; ".join(filter(None, [str(compared), sample.name(compared.flipped), loss]))
    if harm := compared.harm(precision) or (loss and "it is less accurate"):
        fault = "export-differs" if precision == "full" else "precision-loss"
        return Finding(fault, f"the graph differs from {other}: {harm}", evidence=[detail])
    return f"beside {other}, on {'your rows' if sample.rows else 'built-in texts'}, {detail}"


class _Comparison:
    """``found`` against ``expected``, each with an array for each row."""

    def __init__(self, head: str, expected: Sequence[Array], found: Sequence[Array]) -> None:
        one, other = numpy.concatenate(expected), numpy.concatenate(found)
        self.rows = len(expected)
        self.gap = float(numpy.abs(one - other).max())
        self._scale = float(numpy.abs(one).max())
        spread = numpy.sqrt(((one - one.mean(0)) ** 2).mean())
        self.noise = float(numpy.sqrt(((one - other) ** 2).mean()) / max(spread, 1e-12))
        self._before, self._after = decide(head, one), decide(head, other)
        self._head = head
        self.flipped: list[int] = []
        if self._before and self._after:
            sizes = [each.size if head == MULTI else len(each) for each in expected]
            owners = numpy.repeat(numpy.arange(self.rows), sizes)
            self.flipped = numpy.unique(owners[self._before[0] != self._after[0]]).tolist()

    def __str__(self) -> str:
        said = f"scores differ by at most {self.gap:.2g}"
        if self._before:
            return f"{len(self.flipped)} of {self.rows:,} predictions flip, and {said}"
        return said

    def harm(self, precision: str) -> str | None:
        """Say how the difference is more than this precision's harmless noise, if it is."""
        if not numpy.isfinite(self.gap):
            return "its scores are NaN or infinite"
        if harm := self._harm_to_decisions():
            return harm
        if precision == "quantized" and self._before:
            return None
        differs = (
            self.noise > _MOST_NOISE[precision] and self.gap > _ROUNDING[precision] * self._scale
        )
        return "its scores differ by more than rounding" if differs else None

    def _harm_to_decisions(self) -> str | None:
        """Noise flips rows that are near a tie. Harm flips the others too."""
        if not (self._before and self._after):
            return None
        (before, margins), after = self._before, self._after[0]
        clear = margins > _CLEAR_MARGIN
        counts = numpy.bincount(after.astype(int))
        rarer = (clear & (before != counts.argmax())).sum()
        if rarer >= _ENOUGH and counts.max() >= len(after) - 0.1 * rarer:
            return "it has collapsed to one class"
        # Most tags are O and most labels absent, so those count only where either model says more.
        usual = numpy.bincount(before.astype(int)).argmax()
        counted = clear & ((self._head == SINGLE) | (before != usual) | (after != usual))
        flips = counted & (before != after)
        sure = flips & (margins >= numpy.median(margins[counted])) if counted.any() else flips
        too_many = (
            flips.sum() > 3 * _MOST_FLIPS * counted.sum()
            or sure.sum() > _MOST_FLIPS * counted.sum() / 2
        )
        return "it changes confident predictions" if too_many and flips.sum() >= _ENOUGH else None
