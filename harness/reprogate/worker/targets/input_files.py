"""Writing rows in the format that the user's program reads."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from reprogate.api.csv_files import write_records
from reprogate.api.intake import MISSING, Intake
from reprogate.api.trial import Row
from reprogate.worker.protocol import OwnTarget

FASTTEXT_MARK = "__label__"


def default_name(role: str, format: str) -> str:
    return f"{role}.{'txt' if format in ('fasttext', 'lines') else format}"


def write_input(path: Path, rows: Sequence[Row], settings: OwnTarget) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _WRITERS[settings["format"]](path, rows, settings)


def typed_label(label: str | None, settings: OwnTarget) -> str | int | None:
    """Give a label for a format that has types: an integer among integers, and null if missing."""
    if (label and label.strip()) in MISSING:
        return None
    return int(str(label)) if Intake(settings["labels"]).numeric else label


def fasttext_label(label: str) -> str:
    return FASTTEXT_MARK + re.sub(r"\s", "_", label)


def _records(rows: Sequence[Row], settings: OwnTarget) -> list[list[str | None]]:
    """Lay rows out in the program's columns, under any header. Other columns hold row numbers."""
    columns, text, label = settings["columns"], settings["text"], settings["label"]
    records: list[list[str | None]] = [[*columns]] if settings["header"] else []
    for number, row in enumerate(rows, 1):
        values = {text: row.text, label: row.label}
        records.append([values.get(column, str(number)) for column in columns])
    return records


def _objects(rows: Sequence[Row], settings: OwnTarget) -> list[dict[str, object]]:
    return [
        dict.fromkeys(settings["columns"], number)
        | {settings["text"]: row.text, settings["label"]: typed_label(row.label, settings)}
        for number, row in enumerate(rows, 1)
    ]


def _write_lines(path: Path, lines: Sequence[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def _write_csv(path: Path, rows: Sequence[Row], settings: OwnTarget) -> None:
    write_records(path, _records(rows, settings), settings["separator"])


def _write_tsv(path: Path, rows: Sequence[Row], settings: OwnTarget) -> None:
    """Keep each row on one line and unquoted, since many programs split at tabs themselves."""

    def field(value: str | None) -> str:
        value = re.sub(r"[\t\r\n]", " ", value or "")
        # Left bare, a leading quote would make pandas swallow the rows below.
        return '"' + value.replace('"', '""') + '"' if value.startswith('"') else value

    _write_lines(path, ["\t".join(map(field, record)) for record in _records(rows, settings)])


def _write_jsonl(path: Path, rows: Sequence[Row], settings: OwnTarget) -> None:
    _write_lines(path, [json.dumps(each) for each in _objects(rows, settings)])


def _write_json(path: Path, rows: Sequence[Row], settings: OwnTarget) -> None:
    _write_lines(path, [json.dumps(_objects(rows, settings))])


def _write_parquet(path: Path, rows: Sequence[Row], settings: OwnTarget) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(_objects(rows, settings)), path)


def _write_fasttext(path: Path, rows: Sequence[Row], settings: OwnTarget) -> None:
    def line(row: Row) -> str:
        text = re.sub(r"[\r\n]", " ", row.text or "")
        return f"{fasttext_label(row.label)} {text}" if row.label else text

    _write_lines(path, [*map(line, rows)])


_WRITERS: dict[str, Callable[[Path, Sequence[Row], OwnTarget], None]] = {
    "csv": _write_csv,
    "tsv": _write_tsv,
    "jsonl": _write_jsonl,
    "json": _write_json,
    "parquet": _write_parquet,
    "fasttext": _write_fasttext,
}
