"""Why delimited files are not left to a library alone. docs/architecture.md has the counts."""

import contextlib
import csv
import io

import pyarrow.csv

from data.test_reader import SAVED
from reprogate.data.options import ReadOptions
from reprogate.data.reader import read_table


def arrow_rows(body, separator, width):
    names = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        io.BytesIO(body.encode()),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
    )
    return [list(row.values()) for row in table.to_pylist()]


def peers_agree(table):
    """Say for each peer whether it gives what the reader does, which other tests prove right."""
    source, sniffer = table.source, csv.Sniffer()
    sample, body = source.text.data.decode()[:65536], source.text.data[source.body :].decode()
    mark = source.dialect.separator.decode()
    rows = [list(row) for row in zip(*(each.to_pylist() for each in table.columns), strict=True)]
    reader = csv.reader(io.StringIO(body, newline=""), delimiter=mark)
    for peer, agrees in {
        "separator": lambda: sniffer.sniff(sample, ",;|\t").delimiter == mark,
        "header": lambda: sniffer.has_header(sample) == (table.names is not None),
        "pyarrow": lambda: arrow_rows(body, mark, len(table.columns)) == rows,
        "csv": lambda: list(filter(None, reader)) == rows,
    }.items():
        right = False
        with contextlib.suppress(csv.Error, pyarrow.ArrowInvalid):
            right = agrees()
        yield peer, right


def test_each_library_still_misreads_some_files(corpus, folder):
    patterns = ("*.?sv", "*.txt", "csv-spectrum/csvs/*")
    files = [file for pattern in patterns for file in (corpus / "data").glob(pattern)]
    files += [folder.write(way, content) for way, content in SAVED.items()]
    tables = {file.name: read_table(file, ReadOptions()) for file in files}
    delimited = {name: table for name, table in tables.items() if hasattr(table.source, "dialect")}
    wrong = {}
    for name, table in delimited.items():
        for peer, right in peers_agree(table):
            wrong.setdefault(peer, []).extend([] if right else [name])
    print(len(delimited), "files; wrong:", {peer: len(names) for peer, names in wrong.items()})
    assert "imdb_labelled.txt" in set(wrong["pyarrow"]) & set(wrong["csv"])
    assert "title" in wrong["separator"] and "RestaurantScores.tsv" in wrong["header"]
