"""A folder for each class, with a file for each text."""

import os
from collections.abc import Sequence
from pathlib import Path

from reprogate.data import limits
from reprogate.data.content import decode
from reprogate.data.options import FOLDERS, ReadOptions
from reprogate.data.table import Edit, Progress, RowSource, Table, strings
from reprogate.errors import UsageError, explained
from reprogate.project.files import read_bytes

_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".xlsx")


def read(folder: Path, options: ReadOptions, progress: Progress) -> Table:
    inner = _folders(folder)
    splits = [name for name, each in inner.items() if _folders(each)]
    if options.split or (inner and len(splits) == len(inner)):
        inner = _folders(inner[limits.pick_split(splits, options.split)])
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
        ["text", "label"], columns, _FolderSource(), FOLDERS, notes=notes, roles=(0, 1), typed=True
    )


def _folders(folder: Path) -> dict[str, Path]:
    return {each.name: each for each in _entries(folder) if each.is_dir()}


def _entries(folder: Path) -> list[Path]:
    with explained(f"cannot read {folder}"):
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]


class _FolderSource(RowSource):
    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        raise UsageError("rows from folders cannot be written again. Save them as one CSV file.")
