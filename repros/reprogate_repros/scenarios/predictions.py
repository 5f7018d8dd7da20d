"""Predictions that follow something other than the text."""

from __future__ import annotations

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

from reprogate import Cell, Fail, Row, Trial, scenario
from reprogate_repros.scenarios.texts import resized
from reprogate_repros.targets import EVERY_TASK, READY, provoke

_Item = TypeVar("_Item")
_ROWS = 256  # a whole number of batches, at the usual sizes
_WORDS_FROM_EACH = 2
_LONG_WORDS = 28
_LONG_EVERY = 3
_NOISE = 0.02  # the share of the scores' range by which one may move
_ROUNDING = 0.015  # the share of rows that half precision or int8 may tip over


@scenario(
    "stable-predictions", faults=["unstable-predictions"], environments=READY, tasks=EVERY_TASK
)
def stable_predictions(cell: Cell) -> str:
    """Ambiguous rows, each predicted four times: repeated, reordered, and beside long rows.

    The same text must get the same prediction, wherever it stands and whatever pads it. On easy
    rows a model is right whatever noise it has. These rows are mixed from two classes, so that they
    lie near its boundaries, where noise shows. All copies are in one file, so training runs once
    and need not be repeatable.
    """
    provoke("padding_mask")
    trial, rng = cell.trial(), random.Random(0)
    ambiguous = [_mixed(trial, rng) for _ in range(_ROWS)]
    in_order = list(range(_ROWS))
    ways = {
        "first": in_order,
        "when repeated": in_order,
        "in another order": _shuffled(in_order, rng),
        "beside long rows": in_order,
    }
    rows, places = list(trial.eval), {}
    rows += [trial.eval[at % len(trial.eval)] for at in range(-len(rows) % _ROWS)]
    for way, order in ways.items():
        for at in order:
            if way == "beside long rows" and at % _LONG_EVERY == 0:
                rows.append(resized(trial.train[at % len(trial.train)], _LONG_WORDS))
            places[way, at] = len(rows)
            rows.append(ambiguous[at])
    predicted = cell.predict(trial.train, rows)
    examples = cell.task.examples(trial)

    def differs(way: str, at: int) -> bool:
        return not cell.task.agree(
            predicted[places[way, at]], predicted[places["first", at]], examples, _NOISE
        )

    changed = {way: sum(differs(way, at) for at in in_order) for way in list(ways)[1:]}
    cell.metrics["rows_changed"] = most = max(changed.values())
    if most <= _ROUNDING * _ROWS:
        return f"{most} of {_ROWS} ambiguous rows changed their prediction"
    counts = ", ".join(f"{count} {way}" for way, count in changed.items())
    if sum(changed.values()) == changed["beside long rows"]:
        counts += ", which points to padding"
    raise Fail(
        "the same text gets different predictions",
        f"of {_ROWS} ambiguous rows, these changed: {counts}",
        "unstable-predictions",
    )


def _mixed(trial: Trial, rng: random.Random) -> Row:
    """Take a few words from each of two rows. All such rows are equally long, so none is padded."""
    first, *others = _shuffled(trial.train, rng)
    second = next((row for row in others if row.label != first.label), first)
    words = " ".join(str(resized(row, _WORDS_FROM_EACH).text) for row in (first, second)).split()
    return Row(" ".join(_shuffled(words, rng)), first.label)


# Words that a pretrained tokenizer keeps whole, and that say nothing of any class.
_DECOYS = (
    *("window", "garden", "yellow", "river", "pencil", "monday"),
    *("stone", "cloud", "button", "forest", "candle", "bridge"),
)
_COPIES = 16
_MOST_DEALS = 5
_SUSPICIOUS = 0.03  # the chance of guessing so well in one deal
_BEYOND_DOUBT = 1e-8  # the same, for all deals together


@scenario("decoy-labels", faults=["eval-labels-used"], environments=READY, tasks=EVERY_TASK)
def decoy_labels(cell: Cell) -> str:
    """Evaluation rows with arbitrary labels, which no honest model can predict.

    Predictions must not follow labels that only the evaluation file has. Each decoy is a group of
    rows made of one word, with an arbitrary label. Training has that word equally in every class,
    so an honest model can only guess. One that follows the decoys copies the file's labels, trains
    on its rows, or has the label in its input.

    A program that picks its best epoch on that file follows a few more decoys than chance would. So
    the decoys are dealt again, and it fails only if it keeps following them beyond any doubt.
    """
    provoke("held_out")
    trial, rng = cell.trial(), random.Random(0)
    classes = cell.task.examples(trial)
    train = _with_neutral_words(cell, classes)
    doubt, followed = 1.0, []
    for _ in range(_MOST_DEALS):
        labels = _shuffled((classes[at % len(classes)] for at in range(len(_DECOYS))), rng)
        decoys = [
            Row(" ".join([word] * (5 + copy % 4)), label)
            for word, label in zip(_DECOYS, labels)
            for copy in range(_COPIES)
        ]
        rows = _shuffled([*trial.eval, *decoys], rng)
        followed.append(_groups_followed(cell, rows, cell.predict(train, rows), set(decoys)))
        chance = _chance_of_guessing(followed[-1], max(Counter(labels).values()) / len(_DECOYS))
        doubt *= chance
        if doubt < _BEYOND_DOUBT:
            total = len(_DECOYS) * len(followed)
            detail = f"{sum(followed)} of {total} decoys, over {len(followed)} runs"
            raise Fail("the predictions follow the evaluation labels", detail, "eval-labels-used")
        if chance > _SUSPICIOUS:
            break
    return f"it matched {followed[-1]} of {len(_DECOYS)} unlearnable labels, no more than by chance"


def _with_neutral_words(cell: Cell, classes: Sequence[str]) -> list[Row]:
    """Give every class each decoy's word: within two rows, and as two rows like the decoys.

    Only a label that leaks into the text can tell the latter apart, so a model must learn a leak.
    """
    seen: Counter[str | None] = Counter()
    rows = []
    for row in cell.trial().train:
        at = seen[row.label]
        seen[row.label] += 1
        rows.append(
            cell.task.padded(row, after=_DECOYS[at % len(_DECOYS)])
            if at < 2 * len(_DECOYS)
            else row
        )
    alone = itertools.product(_DECOYS, classes, (5, 8))
    rows += [Row(" ".join([word] * length), label) for word, label, length in alone]
    return _shuffled(rows, random.Random(0))


def _groups_followed(
    cell: Cell, rows: Sequence[Row], predicted: Sequence[str], decoys: set[Row]
) -> int:
    examples = cell.task.examples(cell.trial())
    right = Counter(
        str(row.text).split()[0]
        for row, label in zip(rows, predicted)
        if row in decoys and cell.task.agree(label, str(row.label), examples)
    )
    return sum(count > _COPIES / 2 for count in right.values())


def _chance_of_guessing(right: int, each: float) -> float:
    """Return the chance of at least so many right guesses, each with the chance ``each``."""
    total = len(_DECOYS)
    return sum(
        math.comb(total, count) * each**count * (1 - each) ** (total - count)
        for count in range(right, total + 1)
    )


def _shuffled(items: Iterable[_Item], rng: random.Random) -> list[_Item]:
    """Return the items in a random order. Only ``random()`` is promised never to change."""
    return sorted(items, key=lambda _: rng.random())
