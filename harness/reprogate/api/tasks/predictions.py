"""What every task uses to read predictions, and to catch faults that raise no error."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

from reprogate.api.falls import LEAST_FALL_ON_A_SAMPLE, Fall, Score
from reprogate.api.stops import Fail
from reprogate.api.trial import Row

_ACCURACY_FLOOR = 0.8
ENOUGH_ROWS = 20  # fewer cannot tell a worse model from chance
_CONSISTENT = 0.8


class AnsweredRow(NamedTuple):
    """A valid evaluation row and what the target predicted for it."""

    row: Row
    predicted: str

    @property
    def right(self) -> bool:
        return self.predicted == self.row.label


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_scores(value: object) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and all(map(is_number, value))


def read_number(text: str) -> float | None:
    """Return the number in a text, if it is one."""
    try:
        return float(text)
    except ValueError:
        return None


def nan_scores() -> Fail:
    return Fail("NaN scores", "prediction went on without an error")


def ids_for_names() -> Fail:
    return Fail(
        "the predictions are class ids, and the labels are names",
        'set `labels = "integers"`, or list the names in the order of their ids',
    )


def wrong_width(scores: int, classes: int) -> Fail:
    return Fail(
        "more scores than classes" if scores > classes else "fewer scores than classes",
        f"{scores} a row, for {classes}. If the program's classes are fixed, set `labels`",
    )


def check_floor(reached: Score, name: str = "accuracy") -> None:
    """Fail if a score on generated rows, which any sane model learns, is too low."""
    if reached.rows >= ENOUGH_ROWS and reached.value < _ACCURACY_FLOOR:
        detail = f"{name} {reached.value:.2f} on clean rows, below {_ACCURACY_FLOOR}"
        raise Fail("the model does not learn", detail)


def check_no_fall(clean: Score, reached: Score, name: str = "accuracy") -> None:
    """Fail if a score on the user's rows is worse than that of a run without the fault."""
    fall = Fall(clean, reached, LEAST_FALL_ON_A_SAMPLE)
    if reached.rows >= ENOUGH_ROWS and fall.is_beyond_chance:
        detail = f"{name} {reached.value:.2f} against {clean.value:.2f}"
        raise Fail("the model learns less than on clean data", detail)


def check_not_constant(answers: Sequence[AnsweredRow]) -> None:
    varied = len(answers) >= ENOUGH_ROWS and len({answer.row.label for answer in answers}) > 1
    if varied and len({answer.predicted for answer in answers}) == 1:
        raise Fail("the model does not learn", "it predicts one class for every row")


def classes_are_swapped(answers: Sequence[AnsweredRow]) -> bool:
    """Say whether the predictions tell the classes apart, and give some of them another's name."""
    usual: dict[str | None, tuple[str, int]] = {}
    for (label, predicted), rows in Counter((a.row.label, a.predicted) for a in answers).items():
        usual[label] = max(usual.get(label, ("", 0)), (predicted, rows), key=lambda each: each[1])
    names = [predicted for predicted, _ in usual.values()]
    consistent = sum(rows for _, rows in usual.values()) >= _CONSISTENT * len(answers)
    return consistent and len(set(names)) == len(names) > 1 and names != list(usual)
