"""Judging a target's predictions, to catch faults that raise no error."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from reprogate.api.falls import LEAST_FALL_ON_A_SAMPLE, Fall, Score
from reprogate.api.intake import Intake
from reprogate.api.labels import as_labels
from reprogate.api.stops import Fail
from reprogate.api.trial import Layout, Row

_ACCURACY_FLOOR = 0.8
_ENOUGH_ROWS = 20  # fewer cannot tell a worse model from chance
_ENOUGH_IN_CLASS = 5
_ANY_NAME = Intake()


class Answer(NamedTuple):
    """A valid evaluation row and what the target predicted for it."""

    row: Row
    predicted: str

    @property
    def right(self) -> bool:
        return self.predicted == self.row.label


def read_answers(
    predictions: Sequence[object],
    layout: Layout,
    classes: Sequence[str],
    intake: Intake = _ANY_NAME,
) -> list[Answer]:
    """Pair the scored rows with their predictions; fail on a wrong count or an unknown class."""
    check_count(predictions, layout)
    known = set(classes)
    labels = as_labels(predictions, classes, intake)
    phantoms = [label for label in labels if label not in known]
    if phantoms:
        raise Fail(
            f"phantom class {min(phantoms)[:40]!r}",
            f"{len(phantoms)} of {len(labels)} predictions are not a real class",
        )
    return [Answer(layout.eval[index], labels[index]) for index in layout.scored]


def check_count(predictions: Sequence[object], layout: Layout) -> None:
    if len(predictions) != len(layout.eval):
        raise Fail(
            f"too {'few' if len(predictions) < len(layout.eval) else 'many'} predictions",
            f"{len(predictions)} for {len(layout.eval)} rows",
        )


def accuracy(answers: Sequence[Answer]) -> float:
    return sum(answer.right for answer in answers) / len(answers)


def macro_accuracy(answers: Sequence[Answer]) -> float:
    """The mean of each class's accuracy."""
    groups = _by_class(answers).values()
    return sum(accuracy(group) for group in groups) / len(groups)


def macro_f1(answers: Sequence[Answer]) -> float:
    """The mean of the F1 of each class that has rows."""
    predicted = Counter(answer.predicted for answer in answers)
    groups = _by_class(answers)
    return sum(
        2 * sum(answer.right for answer in group) / (len(group) + predicted[label])
        for label, group in groups.items()
    ) / len(groups)


def confusion(answers: Sequence[Answer]) -> list[tuple[str, str, int]]:
    """Count the rows of each true class and predicted class."""
    pairs = Counter((str(answer.row.label), answer.predicted) for answer in answers)
    return [(*pair, rows) for pair, rows in sorted(pairs.items())]


def check_floor(reached: Score, name: str = "accuracy") -> None:
    """Fail if a score on generated rows, which any sane model learns, is too low."""
    if reached.rows >= _ENOUGH_ROWS and reached.value < _ACCURACY_FLOOR:
        detail = f"{name} {reached.value:.2f} on clean rows, below {_ACCURACY_FLOOR}"
        raise Fail("the model does not learn", detail)


def check_no_fall(clean: Score, reached: Score, name: str = "accuracy") -> None:
    """Fail if a score on the user's rows is worse than that of a run without the fault."""
    fall = Fall(clean, reached, LEAST_FALL_ON_A_SAMPLE)
    if reached.rows >= _ENOUGH_ROWS and fall.is_beyond_chance:
        detail = f"{name} {reached.value:.2f} against {clean.value:.2f}"
        raise Fail("the model learns less than on clean data", detail)


def check_not_constant(answers: Sequence[Answer]) -> None:
    varied = len(answers) >= _ENOUGH_ROWS and len(_by_class(answers)) > 1
    if varied and len({answer.predicted for answer in answers}) == 1:
        raise Fail("the model does not learn", "it predicts one class for every row")


def check_no_class_lost(answers: Sequence[Answer], clean: Sequence[Answer] | None) -> None:
    """Fail if a class is never predicted that can be learned, as any ``clean`` run shows."""
    was_right = {each.row.text: clean is None or each.right for each in clean or answers}
    answers = [answer for answer in answers if answer.row.text in was_right]
    if clean is not None and len(answers) < _ENOUGH_ROWS:
        return
    predicted = {answer.predicted for answer in answers}
    for label, group in sorted(_by_class(answers).items()):
        learnable = sum(was_right[answer.row.text] for answer in group)
        if label not in predicted and learnable >= max(_ENOUGH_IN_CLASS, len(group) / 2):
            raise Fail(
                f"lost class {label!r}", f"never predicted, though {len(group)} rows have it"
            )


def _by_class(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[str(answer.row.label)].append(answer)
    return groups
