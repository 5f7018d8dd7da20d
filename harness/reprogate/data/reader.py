"""Reading any data file into a table. The content decides the format, not the file's name."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute

from reprogate.data import (
    arff,
    conll,
    delimited,
    fasttext,
    folders,
    json_files,
    label_first,
    limits,
)
from reprogate.data.content import Content, read_content
from reprogate.data.header import is_guess, names_in
from reprogate.data.options import ReadOptions
from reprogate.data.spill import spill_bytes
from reprogate.data.table import Edit, Progress, Source, Table
from reprogate.data.text import Text, decode
from reprogate.data.token_rows import as_sentences
from reprogate.errors import UsageError
from reprogate.project.files import write_atomically

# The start of JSON, even below a code fence or a comment, which is then reported as invalid.
_JSON = re.compile(
    rb'\s*(?:(?:```|//|#)[^\n]*\n\s*)*(?:\{\s*["}]|\[\s*(?:[\[{]\s*["\d}]|\]\s*\Z|"[^\n]*\]\s*\n))'
)
_CONTENT = re.compile(rb"\S")
_SUFFIXES = {
    "Parquet": (".parquet",),
    "xlsx": (".xlsx",),
    "JSON Lines": (".jsonl", ".json"),
    "JSON": (".json", ".jsonl"),
}
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "is an .xls or an encrypted workbook. Save it as xlsx or CSV.",
    b"%PDF-": "is a PDF, not a table. Export the data as CSV.",
    b"BZh91AY": "is bzip2-compressed. Unpack it, or use gzip.",
    b"\xfd7zXZ": "is xz-compressed. Unpack it, or use gzip.",
    b"\x28\xb5\x2f\xfd": "is zstd-compressed. Unpack it, or use gzip.",
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run git lfs pull.",
    b"<!DOCTYPE html": "is a web page, not the data. Download the raw file.",
}


def read_table(path: Path, options: ReadOptions, progress: Progress = lambda done: None) -> Table:
    """Read every row of a file, or refuse it and say why."""
    raw = b"" if os.path.isdir(path) else read_content(path)
    try:
        if os.path.isdir(path):
            return folders.read(path, options, progress)
        zipped = raw[:2] == b"\x1f\x8b"
        raw = spill_bytes(_unzip(raw)) if zipped else raw
        table = _read(raw, options, progress)
        if not table.rows:
            raise limits.Unreadable(
                "has a header and no rows. If that line is data, pass --no-header."
                if table.names
                else "has no rows. Check that it is the right file."
            )
        _check_fields(table)
        if options.split and "JSON" not in table.read_as:
            limits.pick_split([], options.split)
        table = as_sentences(table, options)
        table.header_is_guessed = "a header" in table.read_as and is_guess(table.names, options)
        if table.header_is_guessed and any(" " in name.strip() for name in table.names or ()):
            table.notes.append("ambiguous: the header could be a row; --no-header reads it as one")
    except limits.Unreadable as problem:
        raise UsageError(f"{path} {problem}") from None
    if zipped:
        table.source = _Zipped(table.source)
        table.read_as.insert(0, "gzip")
    return table


def check_same_kind(table: Table, out: Path) -> None:
    """Refuse an output name whose suffix implies another format: rows are saved in the input's."""
    suffix = Path(out.name.removesuffix(".gz")).suffix.lower()
    kind = next((each for each in table.read_as if each in _SUFFIXES), None)
    promised = [name for name, suffixes in _SUFFIXES.items() if suffix in suffixes]
    if (promised and kind not in promised) or (kind and suffix in (".csv", ".tsv")):
        right = _SUFFIXES[kind][0] if kind else ".csv"
        raise UsageError(f"{out} would be written in the format of the input. Name it *{right}.")


def save_content(source: Path, table: Table, out: Path, content: bytes) -> None:
    """Write bytes from ``table.source.dump`` to ``out``, gzipped only if it ends in ``.gz``.

    Nobody may read them who may not read ``source``.
    """
    zipped, wanted = isinstance(table.source, _Zipped), out.suffix == ".gz"
    if zipped != wanted:
        content = gzip.compress(content) if wanted else gzip.decompress(content)
    write_atomically(out, content, "the rows", source.stat().st_mode if source.is_file() else 0o600)


def _read(raw: Content, options: ReadOptions, progress: Progress) -> Table:
    format, first = options.format, raw[:64]
    if format == "parquet" or (format is None and first.startswith(b"PAR1\x15")):
        from reprogate.data import parquet

        return parquet.read(bytes(raw))
    if format == "xlsx" or (format is None and first.startswith(b"PK\x03\x04")):
        from reprogate.data import workbook

        return workbook.read(bytes(raw), options)
    for magic, problem in _OTHER_KINDS.items():
        if first.startswith(magic):
            raise limits.Unreadable(problem)
    text = decode(raw, options.encoding)
    if not _CONTENT.search(text.data):
        raise limits.Unreadable("is empty. Check that it is the right file.")
    is_open = format is None and options.separator is None
    if format in ("json", "jsonl") or (format is None and _JSON.match(text.data)):
        table = json_files.read(text, options, progress)
    elif format == "fasttext" or (format is None and fasttext.recognises(text.data)):
        table = fasttext.read(text)
    elif format == "arff" or (format is None and arff.recognises(text.data)):
        table = arff.read(text)
    elif format == "conll" or (is_open and conll.recognises(text.data, options)):
        table = conll.read(text, options)
    elif format == "label-first":
        table = label_first.read(text)
    else:
        table = _separated(text, options, progress, is_open)
    table.read_as.append(text.encoding + (" with a BOM" if text.bom else ""))
    if text.guessed:
        table.notes.append(f"not UTF-8, so {text.encoding} is a guess; --encoding overrides it")
    return table


def _separated(text: Text, options: ReadOptions, progress: Progress, is_open: bool) -> Table:
    """Read CSV or TSV. Without a header, a separator that most rows do not fit is none."""
    table = delimited.read(text, options, progress)
    known = table.names and len(table.names) > 1 and names_in(table.names, options)
    if not is_open or known:
        return table
    unfit = len(table.columns) < 2 or 2 * len(table.malformed) > table.rows
    if (unfit or table.malformed) and label_first.recognises(text.data):
        return label_first.read(text)
    if unfit and len(table.columns) > 1:
        raise limits.Unreadable(
            "has no separator that fits most of its rows. Name its --separator, or its --format."
        )
    return table


def _unzip(raw: Content) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(raw)) as file:
            while piece := file.read(1 << 22):
                limits.check_unpacked(file.tell())
                yield piece
    except (EOFError, OSError, zlib.error):
        raise limits.truncated("its gzip stream is broken") from None


def _check_fields(table: Table) -> None:
    for column in table.columns:
        if column.nbytes > limits.FIELD_BYTES:
            lengths = pyarrow.compute.binary_length(column)
            longest = pyarrow.compute.max(lengths)
            if (longest.as_py() or 0) > limits.FIELD_BYTES:
                row = pyarrow.compute.index(lengths, longest).as_py()
                raise limits.field_too_long(f"row {row + 1}")


@dataclass(frozen=True)
class _Zipped:
    inner: Source

    def lines(self, rows: Sequence[int]) -> Sequence[int | None]:
        return self.inner.lines(rows)

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        return gzip.compress(self.inner.dump(rows, edit), compresslevel=6, mtime=0)
