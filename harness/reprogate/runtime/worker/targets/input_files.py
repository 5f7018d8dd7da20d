"""Writing rows in the format that the user's program reads."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from reprogate.api.intake import Intake
from reprogate.api.target import Job, write_records
from reprogate.api.trial import Row
from reprogate.runtime.protocol import OwnTarget

FASTTEXT_MARK = "__label__"


def default_name(role: str, format: str) -> str:
    return f"{role}.{'txt' if format in ('fasttext', 'lines') else format}"


def write_input(path: Path, rows: Sequence[Row], settings: OwnTarget, job: Job) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _WRITERS[settings["format"]](path, InputRows(rows, settings, job))


def fasttext_label(label: str) -> str:
    return FASTTEXT_MARK + re.sub(r"\s", "_", label)


class InputRows:
    """Rows under the program's own column names. Its other columns hold row numbers."""

    def __init__(self, rows: Sequence[Row], settings: OwnTarget, job: Job) -> None:
        self.rows, self.settings, self.task = rows, settings, job.task
        self._label_form = job.classes, Intake(settings["labels"])

    def objects(self) -> list[dict[str, Any]]:
        """Return the rows for a format that has types, with null for what is missing."""
        return [
            dict.fromkeys(self.settings["columns"], number)
            | self._values(row, self.task.inputs(row), self.task.answer(row, *self._label_form))
            for number, row in enumerate(self.rows, 1)
        ]

    def records(self) -> list[list[str | None]]:
        """Return the rows as text, under any header."""
        columns = self.settings["columns"]
        records: list[list[str | None]] = [[*columns]] if self.settings["header"] else []
        for number, row in enumerate(self.rows, 1):
            values = self._values(row, self.task.texts(row), self.task.cell(row, *self._label_form))
            cells = (values.get(column, number) for column in columns)
            records.append([None if each is None else str(each) for each in cells])
        return records

    def names(self, row: Row) -> list[str]:
        """List a row's class names or tags, as the program has them."""
        answer = self.task.answer(row, *self._label_form)
        if isinstance(answer, list):
            return list(map(str, answer))
        return [row.label] if row.label else []

    def _values(self, row: Row, texts: Sequence[object], label: object) -> dict[str, Any]:
        own = self.settings
        values = dict(zip(filter(None, (own["text"], own["text_pair"])), texts))
        if isinstance(own["label"], str):
            return {**values, own["label"]: label}
        missing = self.task.answer(row, *self._label_form) is None
        names = self.task.names(row.label)
        return values | {name: None if missing else int(name in names) for name in own["label"]}


def _write_lines(path: Path, lines: Sequence[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def _write_csv(path: Path, rows: InputRows) -> None:
    write_records(path, rows.records(), rows.settings["separator"])


def _write_tsv(path: Path, rows: InputRows) -> None:
    """Keep each row on one line and unquoted, since many programs split at tabs themselves."""

    def field(value: str | None) -> str:
        value = re.sub(r"[\t\r\n]", " ", value or "")
        # Left bare, a leading quote would make pandas swallow the rows below.
        return '"' + value.replace('"', '""') + '"' if value.startswith('"') else value

    _write_lines(path, ["\t".join(map(field, record)) for record in rows.records()])


def _write_jsonl(path: Path, rows: InputRows) -> None:
    _write_lines(path, [json.dumps(each) for each in rows.objects()])


def _write_json(path: Path, rows: InputRows) -> None:
    _write_lines(path, [json.dumps(rows.objects())])


def _write_parquet(path: Path, rows: InputRows) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows.objects()), path)


def _write_fasttext(path: Path, rows: InputRows) -> None:
    def line(row: Row) -> str:
        text = re.sub(r"[\r\n]", " ", row.text or "")
        return " ".join([*map(fasttext_label, rows.names(row)), text])

    _write_lines(path, [*map(line, rows.rows)])


def _write_conll(path: Path, rows: InputRows) -> None:
    """Write a token a line, with its tag last. A column that the program ignores holds ``_``."""
    own, lines = rows.settings, list[str]()
    separator = " " if own["separator"] == "," else own["separator"]
    for row in rows.rows:
        for token, tag in zip_longest((row.text or "").split(), rows.names(row), fillvalue=""):
            values = {own["text"]: token, str(own["label"]): tag}
            fields = [values.get(each, "_") for each in own["columns"]]
            lines.append(separator.join(fields).rstrip(" "))
        lines.append("")
    _write_lines(path, lines)


_WRITERS: dict[str, Callable[[Path, InputRows], None]] = {
    "csv": _write_csv,
    "tsv": _write_tsv,
    "jsonl": _write_jsonl,
    "json": _write_json,
    "parquet": _write_parquet,
    "fasttext": _write_fasttext,
    "conll": _write_conll,
}
