"""What the user's program takes: its labels, and a validation file."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reprogate.api.stops import Skip
from reprogate.api.trial import Row, Trial

NAMES, INTEGERS = "names", "integers"
MISSING = (None, "", "NaN", "nan")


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


def follow_renaming(rows: Sequence[Row], before: Sequence[Row], after: Sequence[Row]) -> list[Row]:
    """Rename the classes of ``rows`` as they were renamed from ``before`` to ``after``."""
    names = {old.label: new.label for old, new in zip(before, after) if old.text == new.text}
    return [Row(row.text, names.get(row.label, row.label)) for row in rows]
