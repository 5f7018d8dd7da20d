"""Mapping a delimited file's rows back to their line numbers and original bytes."""

import bisect
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow
import pyarrow.compute as pc

from reprogate.data.content import count_line_feeds, count_lines, release
from reprogate.data.dialect import LINE_END, Dialect
from reprogate.data.table import Edit
from reprogate.data.text import Text

DIRECTIVE = re.compile(rb"sep=([ -/:-@|\t])" + LINE_END)  # Excel's way to name the separator
_FEW_ROWS = 8


class Chunk(NamedTuple):
    """A run of whole records."""

    start: int
    end: int
    lines: int
    first_row: int
    table: pyarrow.Table


@dataclass
class DelimitedSource:
    text: Text
    dialect: Dialect
    head: int  # where the header starts
    body: int  # where the first row starts
    chunks: Sequence[Chunk]

    def lines(self, rows: Sequence[int]) -> list[int]:
        wanted, found = sorted(set(rows)), dict[int, int]()
        line = 1 + count_lines(self.text.data, 0, self.body)
        for chunk in self.chunks:
            if len(found) == len(wanted):
                break
            here = wanted[
                len(found) : bisect.bisect_left(wanted, chunk.first_row + len(chunk.table))
            ]
            offsets = self._lines_within(chunk, [row - chunk.first_row for row in here])
            found |= {row: line + offset for row, offset in zip(here, offsets, strict=True)}
            line += chunk.lines
            release(self.text.data)
        return [found[row] for row in rows]

    def _lines_within(self, chunk: Chunk, rows: list[int]) -> list[int]:
        """Return each row's line offset from the start of the chunk."""
        data, table, ends = self.text.data, chunk.table, chunk.lines
        if not rows or (ends == len(table) and data[chunk.end - 1 : chunk.end] in b"\r\n"):
            return rows
        if len(rows) <= _FEW_ROWS and data[chunk.end - 1 : chunk.end] == b"\n":
            # If the values' own line ends explain all the others, then no line is blank.
            *above, total = (row + _newlines(table, row) for row in (*rows, len(table)))
            if total == ends:
                return above
        offsets, position, line = [], chunk.start, 0
        for record in self.dialect.records(data, chunk.start, chunk.end):
            line += count_lines(data, position, record.start())
            position = record.start()
            offsets.append(line)
        return [offsets[row] for row in rows]

    @functools.cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [record.span() for record in self.dialect.records(self.text.data, self.body)]

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        data = self.text.data
        above, records = data[: self.head], [data[slice(*self._spans[row])] for row in rows]
        if edit is not None:
            directive = DIRECTIVE.match(above)
            kept = directive.end() if directive else 0
            above = above[:kept] + edit(None, None, above[kept:].decode()).encode()
            records = [self._edit(*pair, edit) for pair in zip(rows, records, strict=True)]
        return self.text.encode(b"".join([above, data[self.head : self.body], *records]))

    def _edit(self, row: int, record: bytes, edit: Edit) -> bytes:
        content, dialect = next(self.dialect.records(record, 0))[1], self.dialect
        fields = [
            dialect.spell(edit(row, column, dialect.value(field)), dialect.is_quoted(field))
            for column, field in enumerate(dialect.spelled_fields(content))
        ]
        return dialect.join(fields) + record[len(content) :]


def _newlines(table: pyarrow.Table, rows: int) -> int:
    """Count the line feeds inside the values of a parsed chunk's first ``rows`` rows."""
    count = 0
    for column in table.columns:
        size = pc.sum(pc.binary_length(column.slice(0, rows))).as_py()
        count += count_line_feeds(column.chunk(0).buffers()[2][:size].to_pybytes()) if size else 0
    return count
