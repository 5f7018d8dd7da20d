"""The one test of whether a score fell, and by more than chance explains.

Two runs on the same rows are compared row by row. Rows that both get right, or both wrong, say
nothing. If neither run is worse, each of the others is as likely a gain as a loss. For marks of
right and wrong, this is McNemar's test.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

FULL_MARK = 9
LEAST_FALL = 0.02
LEAST_FALL_ON_A_SAMPLE = 0.1  # after training on few rows, the seed itself moves a score this far
_STANDARD_ERRORS = 3.09  # exceeded once in 1,000 runs
# Without marks, two runs are taken to differ on this share of the rows that unrelated ones would.
_UNRELATED = 0.7


class Score(NamedTuple):
    """A run's score. ``marks`` has a string for each class, with a digit for each of its rows."""

    value: float
    rows: int
    marks: Sequence[str] | None = None


class Fall(NamedTuple):
    """From one score to another. Marks are used if both have them, and must be of the same rows."""

    then: Score
    now: Score
    least: float = LEAST_FALL
    by_class: bool = False  # each class counts alike, as in macro-F1
    variance: float | None = None  # of the difference between unrelated runs, if not a share's

    @property
    def size(self) -> float:
        return self.then.value - self.now.value

    @property
    def is_beyond_chance(self) -> bool:
        if self.size <= self.least:
            return False
        if self._is_paired:
            losses = self._losses()
            return sum(losses) > _STANDARD_ERRORS * math.hypot(*losses)
        mean = min(max((self.then.value + self.now.value) / 2, 0), 1)
        variance = mean * (1 - mean) * (1 / max(self.then.rows, 1) + 1 / max(self.now.rows, 1))
        variance = variance if self.variance is None else self.variance
        return self.size > _STANDARD_ERRORS * math.sqrt(_UNRELATED * variance)

    def __str__(self) -> str:
        said = f"from {self.then.value:.3f} to {self.now.value:.3f} on {self.now.rows:,} rows"
        if not self._is_paired:
            return said
        losses = self._losses()
        worse = sum(each > 0 for each in losses)
        return f"{said}: {worse:,} rows got worse, and {len(losses) - worse:,} better"

    @property
    def _is_paired(self) -> bool:
        return self.then.marks is not None and self.now.marks is not None

    def _losses(self) -> list[float]:
        return [
            (int(old) - int(new)) / (len(then) if self.by_class else 1)
            for then, now in zip(self.then.marks or (), self.now.marks or ())
            for old, new in zip(then, now)
            if old != new
        ]
