"""The training code under test: what it is given and what it gives back."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reprogate.api.names import check_list, check_name
from reprogate.api.tasks import PLAIN
from reprogate.api.tasks.base import Task
from reprogate.api.trial import Row

DEVICE, ENCODER = "device", "encoder"


@dataclass(frozen=True)
class Job:
    """One request to train and predict. The files are UTF-8 CSV with the header ``text,label``.

    A pair has ``text_pair`` between the two. A set of labels, tokens and tags are JSON lists.
    """

    train: Sequence[Row]
    eval: Sequence[Row]
    train_file: Path
    eval_file: Path
    device: str
    scratch: Path
    validation: Sequence[Row] = ()  # only for a program that takes such a file
    classes: Sequence[str] = ()  # the labels of the valid rows
    task: Task = PLAIN
    encoder: str | None = None  # a pretrained one, for a target with the feature "encoder"
    is_aside: bool = False  # an experiment of reprogate's, whose output would mislead in the log


@dataclass(frozen=True)
class Training:
    """What a target reports. Whatever it leaves out goes unjudged.

    ``model`` is handed to scenarios that need one of the target's features.
    """

    predictions: Sequence[object] | None = None
    losses: Sequence[float] = ()
    rows_dropped: int | None = None
    device: str | None = None
    model: Any = None
    accuracy: float | None = None  # as the target scored itself; used only without predictions


@dataclass(frozen=True)
class Target:
    """Training code that scenarios are run against.

    Its cells skip, saying ``install``, where a module in ``requires`` is absent. Modules in
    ``preload`` are imported once and shared by fork. The feature ``"device"`` says that ``train``
    honours ``Job.device``; a task's name, or ``"text-pair"``, that it takes such rows.
    ``refusal`` matches the way it words a deliberate refusal.
    """

    name: str
    train: Callable[[Job], Training]
    description: str = ""
    requires: Sequence[str] = ()
    install: str = ""
    preload: Sequence[str] = ()
    features: Sequence[str] = ()
    refusal: str | None = None

    def __post_init__(self) -> None:
        check_name("target", self.name)
        for field in ("requires", "preload", "features"):
            check_list(field, getattr(self, field))
        if self.refusal is not None:
            re.compile(self.refusal)
