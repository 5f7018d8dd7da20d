"""A set of classes a row, which may be empty. Its label is their sorted names, joined."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from reprogate.api.generated import Words
from reprogate.api.intake import Intake
from reprogate.api.stops import Fail
from reprogate.api.tasks import predictions
from reprogate.api.tasks.base import JOIN, Task, f1
from reprogate.api.tasks.predictions import AnsweredRow, is_number, is_scores
from reprogate.api.trial import Layout, Row, Trial

_SIZES = (1, 2, 1, 2, 3, 1, 2)  # of the sets in turn; so often several that a softmax shows
_ENOUGH_ROWS = 10


class MultiLabel(Task):
    name, metric, metric_name = "multi-label", "micro_f1", "micro-F1"
    formats = (*Task.formats, "fasttext")
    fits_one_hot = True
    cell_separator = ","

    def generate(self, labels: Sequence[str], seed: int) -> Trial:
        words = Words(labels, seed)
        count = len(words.labels)

        def row(index: int) -> Row:
            turn, at = divmod(index, count)
            stride = 1 + turn // len(_SIZES) % (count - 1)
            chosen = sorted({(at + n * stride) % count for n in range(_SIZES[turn % len(_SIZES)])})
            telling = [word for topic in chosen for word in words.pick(topic, 4)]
            texts = [words.mixed(telling + words.pick(None, 1 + index % 4))]
            second = words.mixed(words.pick(None, 3 + index % 4))  # drawn always: rows are fixed
            if self.pairs:
                texts.append(second)
            label = JOIN.join(sorted(words.labels[topic] for topic in chosen))
            return self.row(texts[:: 1 if turn % 2 else -1], label)

        return words.trial(row)

    def labels(
        self, given: Sequence[Any], layout: Layout, classes: Sequence[str], intake: Intake
    ) -> list[str]:
        order = self.order(classes, intake)
        sets = [_as_list(each, classes) for each in given]
        marks = all(value in (0, 1) for each in sets for value in each)
        fractions = any(isinstance(value, float) for each in sets for value in each)
        if all(map(is_scores, sets)) and len({*map(len, sets)}) == 1:
            width = len(sets[0])
            if (fractions and not marks) or (marks and width > 1):
                if width != len(order):
                    raise predictions.wrong_width(width, len(order))
                return _above_threshold(sets, order)
        return [JOIN.join(sorted({*self._named(each, classes, intake)})) for each in sets]

    def measure(self, answers: Sequence[AnsweredRow]) -> Mapping[str, float]:
        pairs = (({*self.names(a.row.label)}, {*self.names(a.predicted)}) for a in answers)
        return {self.metric: f1(pairs)}

    def fault_in(self, answers: Sequence[AnsweredRow]) -> str | None:
        several = [a for a in answers if len(self.names(a.row.label)) > 1]
        alone = [a for a in answers if len(self.names(a.row.label)) == 1]
        if alone and predictions.classes_are_swapped(alone):
            return "predicts-renamed-classes"
        # It knows the classes, and yet never gives a row two of them.
        knows = len(several) >= _ENOUGH_ROWS and sum(a.right for a in alone) > 0.8 * len(alone)
        only_one = all(len(self.names(a.predicted)) <= 1 for a in answers)
        return "predicts-one-label" if knows and only_one else None


def _as_list(value: object, classes: Sequence[str]) -> list[Any]:
    if isinstance(value, (list, tuple, set)):
        return [int(each) if isinstance(each, bool) else each for each in value]
    if is_number(value) or value in classes:
        return [str(value)]
    if not isinstance(value, str):
        raise Fail("a prediction is no list of classes or scores", f"it is {type(value).__name__}")
    names = [each.strip(" '\"") for each in re.split("[,;|]", value.strip("[]"))]
    return [word for each in names for word in ([each] if each in classes else each.split())]


def _above_threshold(scores: Sequence[Sequence[float]], order: Sequence[str]) -> list[str]:
    values = [value for row in scores for value in row]
    if any(map(math.isnan, values)):
        raise predictions.nan_scores()
    least = 0.5 if all(0 <= value <= 1 for value in values) else 0  # probabilities, or logits
    return [JOIN.join(sorted(n for n, value in zip(order, row) if value > least)) for row in scores]
