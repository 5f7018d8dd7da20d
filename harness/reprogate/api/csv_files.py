"""Writing the CSV files that targets read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from reprogate.api.intake import Intake
from reprogate.api.tasks.base import Task
from reprogate.api.trial import Row


def write_rows(path: Path, rows: Iterable[Row], header: Sequence[str] = ("text", "label")) -> None:
    write_records(path, (header, *rows))


def write_job_rows(path: Path, rows: Iterable[Row], task: Task) -> None:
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
