"""A number a row, as in sentence similarity. Its label is that number."""

from __future__ import annotations

import bisect
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from reprogate.api.generated import Words
from reprogate.api.intake import Intake
from reprogate.api.stops import Fail
from reprogate.api.tasks import predictions
from reprogate.api.tasks.base import Task
from reprogate.api.tasks.predictions import AnsweredRow, read_number
from reprogate.api.trial import Layout, Row, Trial

_STEPS = 5


class Regression(Task):
    name, metric, metric_name = "score", "spearman", "Spearman"
    trivial_rule = "the share of words that a pair has in common, or a single text's length"

    def generate(self, labels: Sequence[str], seed: int) -> Trial:
        """The score, from 0 to 1, is the share of words from one topic, which is a pair's first.

        So a model can learn it from the last text's words, or from how alike the two texts are.
        """
        words = Words((), seed)

        def row(index: int) -> Row:
            alike = index % (_STEPS + 1)
            text = words.pick(0, alike) + words.pick(1, _STEPS - alike)
            first = words.mixed(words.pick(0, 4) + words.pick(None, 1 + index % 2))
            last = words.mixed(text + words.pick(None, 1 + index // 7 % 3))
            return self.row([first, last] if self.pairs else [last], str(alike / _STEPS))

        return words.trial(row)

    def names(self, label: str | None) -> list[str]:
        return []

    def examples(self, trial: Trial) -> list[str]:
        ordered = sorted(trial.classes, key=float)
        return [ordered[0], ordered[-1]]

    def answer(self, row: Row, classes: Sequence[str], intake: Intake) -> Any:
        number = read_number(row.label or "")
        return None if number is None or math.isnan(number) else number

    def labels(
        self, given: Sequence[Any], layout: Layout, classes: Sequence[str], intake: Intake
    ) -> list[str]:
        single = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in given]
        numbers = [read_number("nan" if each is None else str(each)) for each in single]
        if None in numbers:
            raise Fail("a prediction is not one number", "the task `score` takes one for each row")
        if not all(math.isfinite(each or 0) for each in numbers):
            raise predictions.nan_scores()
        return list(map(str, numbers))

    def measure(self, answers: Sequence[AnsweredRow]) -> Mapping[str, float]:
        true = [float(str(answer.row.label)) for answer in answers]
        found = [float(answer.predicted) for answer in answers]
        return {
            self.metric: _correlation(_ranks(true), _ranks(found)),
            "pearson": _correlation(true, found),
        }

    def credit(self, answers: Sequence[AnsweredRow]) -> list[float]:
        true = _ranks([float(str(answer.row.label)) for answer in answers])
        found = _ranks([float(answer.predicted) for answer in answers])
        return [1 - abs(one - other) / len(answers) for one, other in zip(true, found)]

    def mislabelled(self, rows: Sequence[Row]) -> list[Row]:
        ordered = sorted({str(row.label) for row in rows}, key=float)
        opposite = dict(zip(ordered, reversed(ordered)))
        return [Row(row.text, opposite[str(row.label)]) for row in rows]

    def trivial(self, train: Sequence[Row], eval: Sequence[Row]) -> list[str]:
        def guess(row: Row) -> float:
            first, *second = ({*re.findall(r"\w+", str(text).lower())} for text in self.texts(row))
            return len(first & second[0]) / (len(first | second[0]) or 1) if second else len(first)

        return [str(guess(row)) for row in eval]

    def agree(self, one: str, other: str, examples: Sequence[str], share: float = 0.5) -> bool:
        return abs(float(one) - float(other)) < share * (float(examples[-1]) - float(examples[0]))


def _ranks(values: Sequence[float]) -> list[float]:
    ordered = sorted(values)
    return [(bisect.bisect_left(ordered, v) + bisect.bisect(ordered, v)) / 2 for v in values]


def _correlation(one: Sequence[float], other: Sequence[float]) -> float:
    """Return Pearson's correlation, and 0 where either is constant. Python 3.9 has none."""
    means = [math.fsum(each) / len(each) for each in (one, other)]
    x, y = ([value - mean for value in each] for each, mean in zip((one, other), means))
    spread = math.hypot(*x) * math.hypot(*y)
    return math.fsum(a * b for a, b in zip(x, y)) / spread if len({*other}) > 1 and spread else 0.0
