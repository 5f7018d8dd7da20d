"""The flags that override the reader's guesses. Importing this does not import pyarrow."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from reprogate.api.tasks import TASKS
from reprogate.errors import UsageError, unknown


@dataclass(frozen=True)
class Format:
    """A format, and its module in ``formats/``.

    The module of a binary format has ``read(raw, options)``. That of a text format has
    ``read(text, options, progress)`` and ``recognises(data, options)``.
    """

    module: str
    title: str = ""  # as the first line of a report has it
    suffixes: tuple[str, ...] = ()  # a file with one of these is expected to be in this format
    magic: bytes = b""  # the first bytes, if it is binary
    last_resort: bool = False  # tried only if no other format recognises the file


# By the name that --format takes. The first to recognise a file reads it.
FORMATS = {
    "csv": Format("delimited", last_resort=True),
    "jsonl": Format("json_files", "JSON Lines", (".jsonl", ".json")),
    "json": Format("json_files", "JSON", (".json", ".jsonl")),
    "parquet": Format("parquet", "Parquet", (".parquet",), b"PAR1\x15"),
    "xlsx": Format("workbook", "xlsx", (".xlsx",), b"PK\x03\x04"),
    "fasttext": Format("fasttext", "fastText"),
    "arff": Format("arff", "ARFF"),
    "conll": Format("conll", "CoNLL"),
    "label-first": Format("label_first", "a label before the first space", last_resort=True),
}
FOLDERS = "folders"  # the format of a folder, which needs no flag
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """The user's overrides for reading a data file. ``None`` lets the reader guess."""

    text: str | None = None
    label: str | Sequence[str] | None = None  # several are one-hot columns
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    sheet: str | None = None
    task: str | None = None
    text_pair: str | None = None
    split: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, "tsv", *FORMATS):
            raise unknown("format", str(self.format), FORMATS)
        if self.task not in (None, *TASKS):
            raise unknown("task", str(self.task), TASKS)
        if self.task and self.text_pair and not TASKS[self.task].takes_pairs:
            raise UsageError(f"the task {self.task} has no second text. Leave out --text-pair.")
        for flag, mark in (("separator", self.separator_mark), ("quote", self.quote_mark)):
            if mark and (
                len(mark) != 1 or not mark.isascii() or mark in "\r\n\0" or mark.isalnum()
            ):
                raise UsageError(f"--{flag} takes one ASCII punctuation mark, not {mark!r}.")
        if self.separator_mark and self.separator_mark == (self.quote_mark or '"'):
            raise UsageError("--separator and --quote must differ.")
        if self.skip_lines is not None and not 0 <= self.skip_lines <= 10**9:
            raise UsageError("--skip-lines must be from 0 to 1000000000.")
        try:
            "a".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, ValueError):
            usual = ["utf-8", "utf-16", "cp1252", "cp1251", "latin-1", "shift_jis", "gb18030"]
            raise unknown("encoding", str(self.encoding), usual) from None

    @property
    def labels(self) -> Sequence[str]:
        return [self.label] if isinstance(self.label, str) else self.label or ()

    @property
    def separator_mark(self) -> str | None:
        return _SEPARATOR_NAMES.get(self.separator or "", self.separator or None)

    @property
    def quote_mark(self) -> str | None:
        """The quote character; empty when quoting was switched off."""
        return "" if self.quote == "none" else self.quote

    def flags(self) -> list[str]:
        """Write these options as they were given on the command line."""
        words = []
        for name, value in vars(self).items():
            if isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no-{name}")
            elif value is not None:
                for each in self.labels if name == "label" else [value]:
                    words += [f"--{name.replace('_', '-')}", str(each)]
        return words


def columns_as_flag(columns: object) -> str | Sequence[str] | None:
    """Return a column's name or index, or a list of them, as the flags have it."""
    if isinstance(columns, list | tuple):
        return str(columns[0]) if len(columns) == 1 else tuple(map(str, columns)) or None
    return None if columns is None else str(columns)
