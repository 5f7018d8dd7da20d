"""The code or model under test: what it is given, and what it returns."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from reprogate.api.findings import Finding
from reprogate.api.intake import Intake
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
        for name in ("requires", "preload", "features"):
            check_list(name, getattr(self, name))
        if self.refusal is not None:
            re.compile(self.refusal)


@dataclass
class Exported:
    """A ``model`` target. A scenario adds to the lists, which ``verify`` shows."""

    location: str  # a folder, one ONNX file in it, or a hub name
    source: str | None  # the torch model that it came from
    rows: Sequence[Row]  # the user's, in their file's order
    in_matrix: bool  # false under `verify`, which has every core, and records no predictions
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)
    interfaces: list[dict[str, Any]] = field(default_factory=list)
    predictions: dict[str, dict[str, Any]] = field(default_factory=dict)  # by file

    def report(self) -> dict[str, Any]:
        """Return all that was added, as JSON."""
        lists = ("notes", "not_judged", "interfaces", "predictions")
        findings = [asdict(each) for each in self.findings]
        return {"findings": findings, **{name: getattr(self, name) for name in lists}}


def write_rows(path: Path, rows: Iterable[Row], task: Task = PLAIN) -> None:
    """Write the file of a ``Job``, with each list as JSON."""

    def record(row: Row) -> list[str | None]:
        answer = task.answer(row, (), Intake())
        values = [*task.inputs(row), answer if isinstance(answer, list) else row.label]
        return [json.dumps(each) if isinstance(each, list) else each for each in values]

    header = ["text", "text_pair", "label"] if task.pairs else ["text", "label"]
    write_records(path, (header, *map(record, rows)))


def write_records(
    path: Path, records: Iterable[Iterable[str | None]], separator: str = ","
) -> None:
    """Write RFC 4180 CSV in which a missing value is bare and an empty string is ``""``.

    The ``csv`` module cannot keep those two apart before Python 3.12.
    """
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        for record in records:
            file.write(separator.join(_field(value, separator) for value in record) + "\n")


def _field(value: str | None, separator: str) -> str:
    if value is None:
        return ""
    if not value or value != value.strip() or any(mark in value for mark in separator + '"\r\n'):
        return '"' + value.replace('"', '""') + '"'
    return value
