"""What a target predicted, kept so that another run can be compared with it.

Label names are private, so a class is known by its place in sorted order. A digest of all the names
tells whether two runs had the same classes.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from reprogate.project.documents import Part
from reprogate.text import encodable

UNSURE = "?"


class Marks(Part):
    """How right each prediction was. They hold no text and no label's name."""

    rows: str
    """A digest of the rows."""
    right: list[Annotated[str, StringConstraints(pattern="^[0-9]+$")]]
    """For each class, or once for all rows: a digit a row, from 0 for wrong to 9 for right."""


class Predictions(Part):
    """One ONNX file's predictions. They hold no text and no label's name."""

    rows: str
    """A digest of the texts."""
    values: str
    """A word for each text: the numbers of its classes, a score, or ``?`` for a tie."""
    tolerance: float = 0
    """How far a score may move."""
    allowed: int = 0
    """How many may differ. Quantized arithmetic varies from one processor to the next."""

    def differences(self, other: Predictions) -> int:
        def differ(one: str, two: str) -> bool:
            if one == two or UNSURE in (one, two):
                return False
            try:
                return not (self.tolerance and abs(float(one) - float(two)) <= self.tolerance)
            except ValueError:
                return True

        return sum(map(differ, self.values.split(), other.values.split()))


def changed_predictions(
    then: Mapping[str, Predictions], now: Mapping[str, Predictions]
) -> str | None:
    """Say how many predictions of each file have changed, if more have than rounding explains."""
    changes = []
    for file, old in then.items():
        if file in now and now[file].rows == old.rows:
            count, total = old.differences(now[file]), len(old.values.split())
            if count > old.allowed:
                changes.append(f"{count} of {total:,} predictions of {file} changed")
    return "; ".join(changes) or None


def comparable(then: Mapping[str, Predictions], now: Mapping[str, Predictions]) -> bool:
    """Say whether each recorded file has predicted the same texts again."""
    return all(file in now and now[file].rows == old.rows for file, old in then.items())


class Tally(Part):
    """The counts of each class, in sorted order. A baseline keeps these."""

    digest: str
    """Of the classes' names."""
    rows: list[int]
    right: list[int]
    predicted: list[int]
    """How many rows were predicted to have the class, rightly or not."""

    def f1(self, at: int) -> float:
        return 2 * self.right[at] / max(self.rows[at] + self.predicted[at], 1)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        counts = list(zip(self.right, self.rows, self.predicted, strict=False))
        whole = 0 < len(self.rows) == len(self.right) == len(self.predicted)
        if not (whole and any(self.rows) and all(0 <= c[0] <= min(c[1:]) for c in counts)):
            raise ValueError("its counts of each class do not add up")
        return self


class Confusion(Part):
    """A confusion matrix, and what the baseline had."""

    digest: str
    classes: list[str]
    """What to call each class: its number, or its name under ``show_labels``."""
    counts: list[tuple[int, int, int]]
    """The index of a true class, that of a predicted class, and their number of rows."""
    baseline: Tally | None = None
    """``null`` unless the baseline has this cell, with the same classes."""

    @classmethod
    def of(
        cls, classes: Sequence[str], counted: Sequence[tuple[str, str, int]], show_labels: bool
    ) -> Confusion:
        small_numbers = all(re.fullmatch(r"-?[0-9]{1,4}", name) for name in classes)
        names = sorted(classes, key=lambda name: (int(name) if small_numbers else 0, name))
        at = {name: index for index, name in enumerate(names)}
        numbered = [f"#{index + 1}" for index in at.values()]
        return cls(
            digest=hashlib.sha256(ascii(names).encode()).hexdigest()[:16],
            classes=[*map(encodable, names)] if show_labels or small_numbers else numbered,
            counts=[(at[true], at[predicted], rows) for true, predicted, rows in counted],
        )

    def compare_with(self, then: Tally | None) -> None:
        """Take the baseline's counts, if they are of the same classes."""
        same = then and (then.digest, len(then.rows)) == (self.digest, len(self.classes))
        self.baseline = then if same else None

    def tally(self) -> Tally:
        rows, right, predicted = ([0] * len(self.classes) for _ in range(3))
        for true, given, count in self.counts:
            rows[true] += count
            predicted[given] += count
            if true == given:
                right[true] += count
        return Tally(digest=self.digest, rows=rows, right=right, predicted=predicted)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        size = len(self.classes)
        inside = all(0 <= a < size and 0 <= b < size and rows > 0 for a, b, rows in self.counts)
        if not (self.counts and inside) or (self.baseline and len(self.baseline.rows) != size):
            raise ValueError("its counts do not fit its classes")
        return self
