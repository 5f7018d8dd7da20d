"""What is kept of each stage of a run, so that another run can be compared with it.

It is committed with the baseline, so it holds no text, no label and no file's name. A *check* is a
digest of two characters: enough to show that something changed, and too short to show what it was.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Union

from reprogate.api.findings import Where

Stage = Literal["files", "rows", "labels", "tokens", "initial-weights", "training", "predictions"]
Setting = Union[int, float, str]

UNKNOWN = ".."  # in place of a check
TRAINED, EVALUATED, BOTH, UNUSED, UNSURE = "t", "e", "b", "-", "?"


def check(value: object, length: int = 2) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]


def split_checks(checks: str, length: int = 2) -> list[str]:
    return [checks[at : at + length] for at in range(0, len(checks), length)]


@dataclass
class Stages:
    """One run. The fields on rows describe a sample of them, in the same order in every run."""

    OWN: ClassVar[set[str]] = {
        *("files", "code", "sample", "roles", "labels", "tokens", "shapes", "signs"),
        *("settings", "weights", "metric", "marks"),
    }

    max_batches: int | None = None  # if that ended a pass
    files: dict[str, str] = field(default_factory=dict)  # a digest of each, by that of its name
    code: dict[str, str] = field(default_factory=dict)  # a check of each line, by the same
    sample: str = ""  # a digest of the rows' texts
    roles: str = ""
    unplaced: float = 0.0  # the share of the rows that were not found in the files
    trained: int = 0  # as far as their tokens tell them apart
    given: int = 0  # to training, each as often as it came
    evaluated: int = 0  # for the score
    evaluations: list[int] = field(default_factory=list)  # the rows of each
    labels: str = ""
    classes: int = 0
    tokens: str = ""
    length: float = 0.0  # the mean, in tokens
    unknown: float = 0.0  # the share of the tokens
    parameters: int = 0
    shapes: str = ""
    signs: str = ""  # of each matrix before training; rounding does not change them
    scales: list[float] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)  # "#" marks a check
    batches: int = 0
    loss: float | None = None  # at the end of training
    weights: str = ""
    metric: str = ""
    score: float | None = None
    # A digit for each row, from 0 for wrong to 9 for right, by a digest of the rows' order.
    marks: dict[str, str] = field(default_factory=dict)
    # These two only word a message, and stay out of the baseline.
    names: dict[str, str] = field(default_factory=dict)  # of each file, and of each matrix by place
    lines: dict[str, Where] = field(default_factory=dict)  # by stage


@dataclass
class FileUse:
    """The rows and the columns of a ``DataFile`` that a run was seen to use, by their places."""

    file: int
    trained: Sequence[int]
    evaluated: Sequence[int]
    texts: Sequence[int]
    column: int | None  # of the labels


@dataclass
class Difference:
    """The earliest stage at which two runs differ."""

    OWN: ClassVar[set[str]] = {"stage"}

    stage: Stage
    message: str
    where: Where | None = None

    def __str__(self) -> str:
        return f"{self.stage}: {self.message}" + (f" ({self.where})" if self.where else "")
