"""Fitting a scenario's rows to what the user's program takes: its labels, and a validation file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from reprogate.api.stops import Skip, Unjudged
from reprogate.api.trial import Row, Trial

NAMES, INTEGERS = "names", "integers"
MISSING = (None, "", "NaN", "nan")
_VALIDATION_SHARE = 8  # one in so many of the user's training rows


def is_integer(label: str | None) -> bool:
    return bool(label and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label))


@dataclass(frozen=True)
class Intake:
    """What a target takes. The default is any label name, a training set and an evaluation set."""

    labels: str | Sequence[str] = NAMES  # or INTEGERS, or the program's own list
    validation: bool = False
    ignores_eval: bool = False  # it scores itself on a part of its training rows
    predicts: bool = True
    prints_score: bool = False

    @property
    def fixed(self) -> Sequence[str]:
        return () if isinstance(self.labels, str) else self.labels

    @property
    def numeric(self) -> bool:
        return self.labels == INTEGERS or bool(self.fixed and all(map(is_integer, self.fixed)))

    def order(self, classes: Sequence[str]) -> list[str]:
        """Give the labels in the order of a row of scores."""
        return list(self.fixed) or sorted(classes, key=int if self.numeric else str)

    def prepare(
        self, own: Trial | None, whole: bool, generate: Callable[[Sequence[str], int], Trial]
    ) -> tuple[Trial, Sequence[Row]]:
        """Give the valid trial and the validation rows, from the user's rows or generated ones."""
        if own is None:
            labels = ("0", "1", "2") if self.labels == INTEGERS else self.fixed
            validation = generate(labels, 1).eval if self.validation else ()
            return generate(labels, 0), validation
        if self.fixed and not set(own.classes) <= set(self.fixed):
            absent = len(set(own.classes) - set(self.fixed))
            raise Unjudged(f"{absent} of the data's classes are not in the target's `labels`")
        numbers = all(map(is_integer, own.classes))
        if self.labels == INTEGERS and not (whole and numbers):  # a whole file stays as it is
            ordered = sorted(own.classes, key=int if numbers else str)
            own = _relabelled(own, {name: str(index) for index, name in enumerate(ordered)})
        return _hold_out(own) if self.validation else (own, ())

    def check(
        self, trial: Trial, valid: Trial, classes: Callable[[Sequence[Row]], list[str]]
    ) -> None:
        """Skip a scenario's trial whose fault could not reach this target."""
        foreign = sorted(set(classes(trial.train)) - set(classes(valid.train)))
        if foreign and self.labels != NAMES:
            raise Skip(f"the target's `labels` have no class {foreign[0]!r}")
        only_eval = (trial.train, trial.train_poison) == (valid.train, valid.train_poison)
        if self.ignores_eval and only_eval and trial != valid:
            raise Skip("the target takes no {eval}, where this scenario puts its fault")

    def keep_type(self, rows: Sequence[Row], classes: Sequence[str]) -> Sequence[Row]:
        """Among integers, turn a poisoned label that is a word into the next unused integer."""
        if not self.numeric:
            return rows
        unused = str(max(map(int, [*classes, *self.fixed])) + 1)

        def fits(label: str | None) -> bool:
            bare = label and label.strip()
            return bare in MISSING or is_integer(bare)

        return [row if fits(row.label) else Row(row.text, unused) for row in rows]


def follow_renaming(rows: Sequence[Row], before: Sequence[Row], after: Sequence[Row]) -> list[Row]:
    """Rename the classes of ``rows`` as they were renamed from ``before`` to ``after``."""
    names = {old.label: new.label for old, new in zip(before, after) if old.text == new.text}
    return [Row(row.text, names.get(row.label, row.label)) for row in rows]


def _relabelled(trial: Trial, new: Mapping[str | None, str]) -> Trial:
    def relabel(row: Row) -> Row:
        # A label that training lacks must not land on one of the new numbers.
        other = row.label if (row.label or "").strip() in MISSING else str(len(new))
        return Row(row.text, new.get(row.label, other))

    return Trial(**{part: [*map(relabel, rows)] for part, rows in vars(trial).items()})


def _hold_out(trial: Trial) -> tuple[Trial, Sequence[Row]]:
    """Move the second row of each class, and a share of the rest, from training to validation."""
    seen: Counter[str | None] = Counter()
    train: list[Row] = []
    validation: list[Row] = []
    for row in trial.train:
        seen[row.label] += 1
        (validation if seen[row.label] % _VALIDATION_SHARE == 2 else train).append(row)
    return Trial(train, trial.eval, trial.train_poison, trial.eval_poison), validation
