"""Excel workbooks."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from reprogate.data import limits
from reprogate.data.formats.dialect import SAMPLE_RECORDS
from reprogate.data.guess.header import find_start
from reprogate.data.options import ReadOptions
from reprogate.data.table import NAME, Edit, RowSource, Table, as_text, edit_value, strings
from reprogate.errors import unknown
from reprogate.text import counted

# A cell that is only formatted has no value, and a sheet's declared size counts it all the same.
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^>/]*>\s*<(?:\w+:)?(?:v|is|f)\b')
_BYTES_A_CELL = 32
_MOST_EMPTY = 3_000_000


def read(raw: bytes, options: ReadOptions) -> Table:
    try:
        _check_archive(raw)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise unknown("sheet", options.sheet, book.sheet_names)
        shown = [e.name for e in book.sheets_metadata if e.visible == SheetVisibleEnum.Visible]
        wanted = [options.sheet] if options.sheet is not None else shown or book.sheet_names
        sheets = [book.get_sheet_by_name(name) for name in wanted]
        sheet = max(sheets, key=lambda each: each.height)
        grid = [[_int_if_whole(v) for v in row] for row in sheet.to_python(skip_empty_area=False)]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, ValueError):
        raise limits.truncated("it cannot be opened as a workbook") from None
    rows = [[as_text(value) or "" for value in row] for row in grid]
    filled = [index for index, row in enumerate(rows) if any(row)]
    filled = [index for index in filled if index >= (options.skip_lines or 0)]
    if not filled:
        raise limits.Unreadable(f"has no rows in the sheet {sheet.name!r}. Name another --sheet.")
    top = filled[:SAMPLE_RECORDS]
    titles, names, width = find_start([rows[index] for index in top], options)
    limits.check_columns(width)
    head = top[titles]
    body = head + (names is not None)
    notes = [f"took the {counted(head, 'row')} above the header for a title"] if titles else []
    if sum(each.height > 0 for each in sheets) > 1:
        notes.append("read the sheet with the most rows; --sheet names another")
    if options.sheet is None and len(wanted) < len(book.sheet_names):
        notes.append("left out the hidden sheets; --sheet names one")
    columns = [
        strings([row[index] for row in rows[body : filled[-1] + 1]]) for index in range(width)
    ]
    table = Table(names, columns, _SheetSource(sheet.name, grid, head, body), "xlsx", notes=notes)
    table.sheet, table.has_header = sheet.name, bool(names)
    return table


def _check_archive(raw: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise limits.Unreadable("is a zip archive, not an xlsx workbook. Unzip it first.")
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                _check_extent(sheet)


def _check_extent(sheet: IO[bytes]) -> None:
    """Refuse a sheet whose values lie far apart: it is loaded as a full grid."""
    columns, height, filled, rest = {b"A"}, 0, 0, b""
    while piece := sheet.read(1 << 22):
        cells = _FILLED_CELL.findall(rest + piece)
        filled += len(cells)
        columns.update(column for column, _ in cells)
        height, rest = max(height, int(cells[-1][1]) if cells else 0), piece[-200:]
    last = max(columns, key=lambda name: (len(name), name))
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
    if width * height > min(limits.UNPACKED_BYTES // _BYTES_A_CELL, _MOST_EMPTY + 50 * filled):
        raise limits.Unreadable(
            f"has values as far as column {last.decode()} and row {height:,}, a grid too large "
            "to load. Delete those outside the table, or save it as CSV."
        )


def _int_if_whole(value: Any) -> Any:
    """Turn a whole float into an int: a workbook stores the 1 that its user typed as 1.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


@dataclass(frozen=True)
class _SheetSource(RowSource):
    sheet: str
    grid: list[list[Any]]
    head: int
    body: int

    def lines(self, rows: Sequence[int]) -> list[int]:
        return [self.body + row + 1 for row in rows]

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        import xlsxwriter

        file = io.BytesIO()
        verbatim = {"strings_to_formulas": False, "strings_to_urls": False}
        options = {"in_memory": True, "default_date_format": "yyyy-mm-dd", **verbatim}
        with xlsxwriter.Workbook(file, options) as book:
            book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # reproducible bytes
            sheet = book.add_worksheet(edit(None, NAME, self.sheet) if edit else self.sheet)
            for place, index in enumerate([*range(self.body), *(self.body + row for row in rows)]):
                row = index - self.body if index >= self.body else None
                for column, value in enumerate(self.grid[index]):
                    if edit and not self.head <= index < self.body:
                        value = edit_value(
                            value, partial(edit, row, None if row is None else column)
                        )
                    write = sheet.write_string if value and isinstance(value, str) else sheet.write
                    write(place, column, value)
        return file.getvalue()
