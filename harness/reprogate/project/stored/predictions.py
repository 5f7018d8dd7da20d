"""What a target predicted, kept so that another run can be compared with it row by row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

UNSURE = "?"


class Marks(BaseModel):
    """How right each prediction was. They hold no text and no label's name."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)

    rows: str
    """A digest of the rows."""
    right: list[Annotated[str, StringConstraints(pattern="^[0-9]+$")]]
    """For each class, or once for all rows: a digit a row, from 0 for wrong to 9 for right."""


class Predictions(BaseModel):
    """One ONNX file's predictions. They hold no text and no label's name."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)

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
    changes = [
        f"{count} of {len(old.values.split()):,} predictions of {file} changed"
        for file, old in then.items()
        if file in now and now[file].rows == old.rows
        if (count := old.differences(now[file])) > old.allowed
    ]
    return "; ".join(changes) or None


def comparable(then: Mapping[str, Predictions], now: Mapping[str, Predictions]) -> bool:
    """Say whether each recorded file has predicted the same texts again."""
    return all(file in now and now[file].rows == old.rows for file, old in then.items())
