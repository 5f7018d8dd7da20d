"""The rows that a target is tried on, and how poison (bad rows) is placed among them."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Optional

# What a scenario gets under --data: a sample of the file, all of it, or generated rows.
DataUse = Literal["sample", "whole", "generated"]

# Made-up words for poisoned rows: only a class learned from those rows responds to them.
_MARKERS = ("zorvex", "quilbat", "frumple", "snorgat", "blivwick", "drazzun", "klompt", "vexnor")
_PROBES = 6


class Row(NamedTuple):
    """One record. ``None`` is a missing value, which is not the same as an empty string.

    Both are strings in every task: ``Task`` says how they hold a pair, a set, a score or tags.
    """

    text: Optional[str]  # noqa: UP045 - typing evaluates these on Python 3.9
    label: Optional[str]  # noqa: UP045


@dataclass(frozen=True)
class Trial:
    """Valid rows to train and evaluate on, and the poison to place among them.

    A trial without poison is valid data, which a target may not refuse.
    """

    train: Sequence[Row]
    eval: Sequence[Row]
    train_poison: Sequence[Row] = ()
    eval_poison: Sequence[Row] = ()

    @property
    def classes(self) -> list[str]:
        """The real classes: the labels of the valid training rows."""
        return sorted({row.label for row in self.train if row.label is not None})

    def poisoned(
        self,
        edit: Callable[[Row], Row],
        rows: int = 8,
        file: Literal["train", "eval"] = "train",
    ) -> Trial:
        """Return a copy with ``rows`` more poison: ``edit`` applied to rows of marker words."""
        if rows < 1 or file not in ("train", "eval"):
            raise ValueError("poison takes at least one row, in the file 'train' or 'eval'")
        poison = [Row(*edit(row)) for row in _marked(rows, self.classes, seed=1)]
        if file == "train":
            return replace(self, train_poison=[*self.train_poison, *poison])
        return replace(self, eval_poison=[*self.eval_poison, *poison])


@dataclass(frozen=True)
class Layout:
    """A trial's two files as the target sees them, with the poison inserted."""

    train: list[Row]
    eval: list[Row]
    scored: list[int]  # the indexes in ``eval`` of the trial's valid rows
    poisoned: frozenset[int]  # row numbers, from 1, in either file


def lay_out(trial: Trial, position: float) -> Layout:
    """Place each file's poison in one block, ``position`` of the way through it."""
    train, in_train = _insert(trial.train, trial.train_poison, position)
    evaluation, in_eval = _insert(trial.eval, trial.eval_poison, position)
    scored = [index for index in range(len(evaluation)) if index + 1 not in in_eval]
    if any(marker in (row.text or "") for row in trial.train_poison for marker in _MARKERS):
        evaluation += _marked(_PROBES, trial.classes, seed=2)
    return Layout(train, evaluation, scored, frozenset([*in_train, *in_eval]))


def _insert(rows: Sequence[Row], poison: Sequence[Row], position: float) -> tuple[list[Row], range]:
    at = int(len(rows) * position)
    return [*rows[:at], *poison, *rows[at:]], range(at + 1, at + 1 + len(poison))


def _marked(count: int, classes: Sequence[str], seed: int) -> list[Row]:
    rng = random.Random(seed)
    return [
        Row(" ".join(rng.choices(_MARKERS, k=8)), classes[index % len(classes)])
        for index in range(count)
    ]
