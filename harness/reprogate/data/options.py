"""The flags that override the reader's guesses. Importing this does not import pyarrow."""

import codecs
from dataclasses import dataclass

from reprogate.errors import UsageError, unknown

FORMATS = ("csv", "jsonl", "json", "parquet", "xlsx", "fasttext")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """The user's overrides for reading a data file. ``None`` lets the reader guess."""

    text: str | None = None
    label: str | None = None
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, "tsv", *FORMATS):
            raise unknown("format", str(self.format), FORMATS)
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
    def separator_mark(self) -> str | None:
        return _SEPARATOR_NAMES.get(self.separator or "", self.separator or None)

    @property
    def quote_mark(self) -> str | None:
        """The quote character; empty when quoting was switched off."""
        return "" if self.quote == "none" else self.quote

    def flags(self) -> list[str]:
        """Spell these options as they were given on the command line."""
        words = []
        for name, value in vars(self).items():
            if isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no-{name}")
            elif value is not None:
                words += [f"--{name.replace('_', '-')}", str(value)]
        return words
