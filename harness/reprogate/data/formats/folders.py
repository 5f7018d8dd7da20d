"""A folder for each class, with a file for each text."""

import os
from collections.abc import Sequence
from pathlib import Path

from reprogate.data import limits
from reprogate.data.options import FOLDERS, ReadOptions
from reprogate.data.table import Edit, Progress, Table, strings
from reprogate.data.text import decode
from reprogate.errors import UsageError
from reprogate.project.files import read_bytes

_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".xlsx")


def read(folder: Path, options: ReadOptions, progress: Progress) -> Table:
    inner = {each.name: each for each in _entries(folder) if each.is_dir()}
    splits = [name for name, each in inner.items() if any(p.is_dir() for p in _entries(each))]
    if options.split or (inner and len(splits) == len(inner)):
        inner = {
            each.name: each
            for each in _entries(inner[limits.pick_split(splits, options.split)])
            if each.is_dir()
        }
    files = [file for each in inner.values() for file in _entries(each) if file.is_file()]
    if len(inner) < 2 or not files or any(file.suffix.lower() in _TABLES for file in files):
        raise limits.Unreadable(
            "is a folder, but not one with a folder of texts for each class. Give a file in it."
        )
    texts = []
    for done, file in enumerate(files):
        try:
            texts.append(bytes(decode(read_bytes(file, "a text"), options.encoding).data).decode())
        except limits.Unreadable as problem:
            raise UsageError(f"{file} {problem}") from None
        if done % 1000 == 0:
            progress(done / len(files))
    columns = [strings(texts), strings([file.parent.name for file in files])]
    notes = ["its rows are the files in order of name, class by class"]
    return Table(
        ["text", "label"], columns, _Source(), FOLDERS, notes=notes, roles=(0, 1), typed=True
    )


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}.") from None


class _Source:
    def lines(self, rows: Sequence[int]) -> list[None]:
        return [None] * len(rows)

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        raise UsageError("rows from folders cannot be written again. Save them as one CSV file.")
