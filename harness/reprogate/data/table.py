"""A data file as columns of strings, whatever its format."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow

# Gives the replacement for a value in a row and a column. Either index is None for content that
# is outside the table, such as a title.
Edit = Callable[[int | None, int | None, str], str]
NAME = -1  # in place of a column: the value names a sheet, or is a key that may itself be data
Progress = Callable[[float], None]
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Source(Protocol):
    """The file that a table came from. Rows are indexes, from 0."""

    def lines(self, rows: Sequence[int]) -> Sequence[int | None]:
        """Give the file line on which each row starts, where the format has lines."""

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        """Give a file in the same format, with its header, that holds only these rows."""


@dataclass
class Table:
    """A file's columns, with values as the file spells them. A null is an absent value."""

    names: list[str] | None  # None without a header
    columns: list[pyarrow.ChunkedArray]
    source: Source
    read_as: list[str]  # each choice that was made, in words
    malformed: dict[int, str] = field(default_factory=dict)  # rows of nulls, and what is wrong
    notes: list[str] = field(default_factory=list)
    left_out: list[str | None] = field(default_factory=list)  # values that are in no column
    header_is_guessed: bool = False  # it has none of the usual names
    stray_quotes: bool = False  # a value may begin with a quote that other readers would open
    lists: dict[int, pyarrow.Array] = field(default_factory=dict)  # by column, where they are known
    roles: tuple[int, int] | None = None  # the text and label columns, if the format fixes them
    declared: dict[int, list[str]] = field(
        default_factory=dict
    )  # the classes that a column may hold
    typed: bool = False  # the format tells a text such as "null" from a missing value
    surrogates: dict[int, list[int]] = field(
        default_factory=dict
    )  # by column: rows with a lone one

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def values(self) -> Iterator[str | None]:
        """Yield every value that the file holds, at least once."""
        for column in self.columns:
            yield from column.unique().to_pylist()
        yield from self.left_out


def strings(values: Sequence[str | None]) -> pyarrow.ChunkedArray:
    """Make a string column. A lone surrogate, which JSON can hold, becomes a backslash escape."""
    try:
        return pyarrow.chunked_array([values], pyarrow.string())
    except UnicodeEncodeError:
        return strings(
            [each and each.encode(errors="backslashreplace").decode() for each in values]
        )


def rows_with_surrogates(values: Sequence[str | None]) -> list[int]:
    """List the values that hold half of a character, as when an emoji is cut in two."""
    return [
        row
        for row, value in enumerate(values)
        if value and not value.isascii() and _SURROGATE.search(value)
    ]
