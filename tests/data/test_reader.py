import csv
import gzip
import io
import json
import random

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import example, given
from hypothesis import strategies as st

from reprogate import UsageError
from reprogate.data import content, limits
from reprogate.data.dataset import read_dataset
from reprogate.data.formats import delimited
from reprogate.data.options import ReadOptions
from reprogate.data.reader import read_table
from reprogate_fixtures import path

with path("clean.csv").open(newline="", encoding="utf-8") as file:
    HEADER, *ROWS = map(tuple, csv.reader(file))
PLAIN = [row for row in ROWS if not set(row[0]) & set(',"\n')]


def as_csv(rows, header=(HEADER,), encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([*header, *rows])
    return text.getvalue().encode(encoding)


def as_records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def as_jsonl(rows):
    return "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in as_records(rows)).encode()


def as_parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(as_records(rows)), file)
    return file.getvalue()


def as_xlsx(rows, header=(HEADER,)):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([*header, *rows]):
            for column, value in enumerate(row):
                (sheet.write_string if isinstance(value, str) else sheet.write)(
                    number, column, value
                )
    return file.getvalue()


def by_column(rows):
    return {name: {str(n): row[at] for n, row in enumerate(rows)} for at, name in enumerate(HEADER)}


FORMATS = {
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, delimiter="\t"),
    "semicolons, all quoted": lambda rows: as_csv(rows, delimiter=";", quoting=csv.QUOTE_ALL),
    "utf-16": lambda rows: as_csv(rows, encoding="utf-16", delimiter="\t"),
    "gzip": lambda rows: gzip.compress(as_csv(rows)),
    "jsonl": as_jsonl,
    "json": lambda rows: json.dumps(as_records(rows), indent=2).encode(),
    "parquet": as_parquet,
    "xlsx": as_xlsx,
}
SAVED = {
    **{name: write(ROWS) for name, write in FORMATS.items()},
    "bom": as_csv(ROWS, encoding="utf-8-sig"),
    "utf-16 without a bom": as_csv(ROWS, encoding="utf-16-le"),
    "windows-1252": as_csv(ROWS, encoding="cp1252"),
    "pipes": as_csv(ROWS, delimiter="|"),
    "old mac line ends": as_csv(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "single quotes": as_csv(ROWS, quotechar="'"),
    "backslashes": as_csv(ROWS, escapechar="\\", doublequote=False, quoting=csv.QUOTE_ALL),
    "no header": as_csv(ROWS, header=()),
    "label first": as_csv([row[::-1] for row in ROWS], header=()),
    "header in capitals": as_csv(ROWS, header=[(" Text ", "LABEL")]),
    "unusual names": as_csv(ROWS, header=[("Anfrage", "Bereich")]),
    "pandas index": as_csv([(n, *row) for n, row in enumerate(ROWS)], header=[("", *HEADER)]),
    "r row names": as_csv([(n + 1, *row) for n, row in enumerate(ROWS)]),
    "title": b"Support export\n\n" + as_csv(ROWS),
    "padded title": as_csv(ROWS, header=[("Export", ""), ("Date", "2026-01-02"), ("", ""), HEADER]),
    "excel directive": b"sep=;\r\n" + as_csv(ROWS, delimiter=";"),
    "blank lines": as_csv(ROWS).replace(b"\r\n", b"\r\n\r\n  \r\n"),
    "trailing separators": as_csv([(*row, "") for row in ROWS]),
    "spaces after commas": as_csv(ROWS, delimiter="\a", quoting=csv.QUOTE_ALL).replace(
        b"\a", b", "
    ),
    "no final newline": as_csv(ROWS).rstrip(),
    "jsonl with old mac line ends": as_jsonl(ROWS).replace(b"\n", b"\r"),
    "spaces, but not in the header": b"text,label\n"
    + as_csv(ROWS, (), delimiter="\a", quoting=csv.QUOTE_ALL).replace(b"\a", b", "),
    "pandas json with a string index": json.dumps(
        {k: {f"id{n}": v for n, v in c.items()} for k, c in by_column(ROWS).items()}
    ).encode(),
    "wrapped json": json.dumps({"version": 1, "data": as_records(ROWS)}).encode(),
    "pandas json": json.dumps(by_column(ROWS)).encode(),
    "pandas split json": json.dumps({"columns": HEADER, "data": ROWS}).encode(),
    "nested json": json.dumps([{"data": {"text": t}, "label": c} for t, c in ROWS]).encode(),
    "xlsx with a title": as_xlsx(ROWS, header=[("Support export",), (), HEADER]),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "file"

    def read(content, **options):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(file, ReadOptions(**options))

    return read


def pairs(dataset):
    return list(zip(dataset.texts.to_pylist(), dataset.labels.to_pylist(), strict=True))


@pytest.mark.parametrize("way", SAVED)
def test_the_same_table_saved_in_another_way(read, way):
    dataset = read(SAVED[way])
    assert pairs(dataset) == ROWS
    chosen = list(range(1, len(ROWS), 2))
    assert pairs(read(dataset.table.source.dump(chosen))) == [ROWS[row] for row in chosen]


@pytest.mark.parametrize("format", FORMATS)
@given(st.lists(st.text() | st.text("a,;\t\"'\\ \r\n\0\x85\u2028"), min_size=1, max_size=6))
@example(["x", "y", "one,a\ntwo", "one\ta\ntwo"])
@example(["x", "y", "one,a\ntwo"])
def test_arbitrary_text_survives(read, format, texts):
    rows = [(text, "ab"[index % 2]) for index, text in enumerate(texts)]
    dataset = read(FORMATS[format](rows), text="text", label="label")
    if pairs(dataset) != rows:  # each line of a quoted text could be a row
        (note,) = dataset.table.notes
        assert note.startswith("ambiguous") and "Read as rows; --quote '\"' reads it" in note
        dataset = read(FORMATS[format](rows), text="text", label="label", quote='"')
    assert pairs(dataset) == rows


@given(st.lists(st.text(st.characters(exclude_characters="\r\n", codec="utf-8")), min_size=1))
def test_arbitrary_text_survives_in_fasttext(read, texts):
    content = "".join(f"__label__a {text}\n" for text in texts)
    assert pairs(read(content)) == [(text, "a") for text in texts]


@given(st.lists(st.text('ab", ', min_size=1), min_size=4, max_size=9))
def test_stray_quotes_never_merge_rows(read, texts):
    content = "text\tlabel\n" + "".join(f"{text}\t{n % 2}\n" for n, text in enumerate(texts))
    dataset = read(content + "x\t0\nx\t1\n")
    assert dataset.labels.to_pylist()[:-2] == [str(n % 2) for n in range(len(texts))]


@pytest.mark.parametrize("top", [b"", b"text,label\nx,a\n"], ids=["alone", "after a row"])
@given(st.binary(max_size=80) | st.text('a,\t"\n[]{}:1\\', max_size=40).map(str.encode))
def test_any_bytes_are_read_or_refused(read, tmp_path_factory, top, content):
    try:
        table = read(top + content).table
    except UsageError as error:
        (line,) = str(error).splitlines()
        assert line.startswith(str(tmp_path_factory.getbasetemp()))
        return
    lines = table.source.lines(range(table.rows))
    assert len(lines) == table.rows > 0
    assert {len(column) for column in table.columns} == {table.rows}
    if None not in lines:
        assert list(lines) == sorted(lines)
        assert 1 <= lines[0] <= lines[-1] <= len((top + content).splitlines())


def test_chunks_may_end_anywhere(read, monkeypatch):
    content = as_csv(ROWS) + b'"stray,account\nshort\n' + as_csv(ROWS, header=())
    for size in (1, 7, 50, 400):
        monkeypatch.setattr(delimited, "_CHUNK", size)
        dataset = read(content)
        assert pairs(dataset) == [*ROWS, ('"stray', "account"), (None, None), *ROWS]
        assert dataset.table.source.lines([0, 22, 23, 25, 49]) == [2, 24, 26, 28, 53]


@pytest.mark.parametrize("way", SAVED)
def test_a_mapped_file_reads_alike(read, way, monkeypatch):
    lines = read(SAVED[way]).table.source.lines([3])
    monkeypatch.setattr(content, "_WORTH_MAPPING", 1)
    monkeypatch.setattr(content, "_PIECE", 7)
    dataset = read(SAVED[way])
    assert pairs(dataset) == ROWS
    assert dataset.table.source.dump([0]) and len(dataset.table.source.lines([3])) == 1
    assert dataset.table.source.lines([3]) == lines
    assert pairs(read(dataset.table.source.dump(range(1, len(ROWS), 2)))) == ROWS[1::2]


def test_a_malformed_row_keeps_its_number_and_its_line(read):
    table = read('text,label\n"two\nlines",a\n\nhi, there,b\nfine,b\nshort\nlast,a\n').table
    assert table.malformed == {1: "too many fields: 3 of 2", 3: "too few fields: 1 of 2"}
    assert table.source.lines([0, 1, 3, 4]) == [2, 5, 7, 8]


@pytest.mark.parametrize(
    "rows",
    [
        [("Jane Doe has flu", "rare"), *PLAIN],
        [("no label here", ""), ("cancel order", "cancel"), *PLAIN],
        [*PLAIN[:9], ("review", "question"), *PLAIN],
    ],
)
def test_rows_are_not_taken_for_a_header_or_a_title(read, rows):
    assert pairs(read(as_csv(rows, header=()))) == rows


def test_a_title_is_counted_in_a_note(read):
    assert read(b"Export\n" + as_csv(ROWS)).table.notes == [
        "took the 1 line above the header for a title"
    ]


def test_values_are_never_retyped(read):
    labels = ["007", "1.0", "1", "True", "None", "NA", "1e3"]
    assert read(as_csv([("x", label) for label in labels])).labels.to_pylist() == labels
    assert read(as_xlsx([("x", 1), ("y", 2.5)])).labels.to_pylist() == ["1", "2.5"]


def test_an_ambiguous_quote_is_said_and_can_be_overridden(read):
    content = 'text\tlabel\none\t0\n"two\t1\nthree"\t0\nfour\t1\n'
    dataset = read(content)
    assert dataset.table.rows == 4 and "ambiguous" in dataset.table.notes[0]
    assert read(content, quote='"').table.rows == 3


def test_flags_override_the_guesses(read):
    content = "skip;me\nskip;me\nж;text\nb;label\n".encode("cp1251")
    flags = {"encoding": "cp1251", "separator": ";", "header": False, "skip_lines": 2}
    assert pairs(read(content, text="0", label="1", **flags)) == [("ж", "text"), ("b", "label")]


WESTERN = [("Grüße aus Köln, schöne Straße", "a"), ("¿Dónde está el niño?", "b")]


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        *((name, WESTERN) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        ("latin-1", WESTERN),
        ("cp1252", [("it\u2019s \u201cfine\u201d", "a"), *WESTERN]),
        ("cp1252", [("costs £5", "a"), ("fine", "b")]),
        ("cp1252", [*[("plain words", "b")] * 20_000, *WESTERN]),
        ("cp1251", [("очень хороший фильм и плохой сервис", "a"), ("плохой сервис", "b")]),
        (
            "utf-8",
            [("1 +AGEAYgBj- 2 ~{<:Ky~}", "a"), ("\0\1\2\3\4", "b")],
        ),  # not UTF-7, HZ or binary
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_rows_are_read_and_written_in_the_files_encoding(read, encoding, rows):
    dataset = read(as_csv(rows, encoding=encoding))
    assert pairs(dataset) == rows
    assert dataset.table.source.dump([len(rows) - 1, 0]) == as_csv(
        [rows[-1], rows[0]], encoding=encoding
    )


@pytest.mark.parametrize(
    ("saved", "named"),
    [("utf-8-sig", "utf8"), ("utf-16", "utf-16-le"), ("utf-16-be", "utf-16"), ("cp850", "cp850")],
)
def test_a_named_encoding_reads_a_file_with_or_without_a_bom(read, saved, named):
    assert pairs(read(as_csv(WESTERN, (), saved), encoding=named, header=False)) == WESTERN


def test_a_named_encoding_wins_and_its_first_bad_line_is_given(read):
    assert pairs(read("text,label\né,a\n", encoding="latin-1")) == [("Ã©", "a")]
    with pytest.raises(UsageError, match="is not valid utf-8 at line 2"):
        read(as_csv(WESTERN, encoding="cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    ("way", "fields", "said"),
    [
        ("gzip", ("csv", True, True), "gzip, comma-separated, a header, utf-8"),
        ("bom", ("csv", False, True), "comma-separated, a header, utf-8 with a BOM"),
        ("no header", ("csv", False, False), "comma-separated, no header, utf-8"),
        ("single quotes", ("csv", False, True), "comma-separated, quoted with ', a header, utf-8"),
        ("jsonl", ("jsonl", False, None), "JSON Lines, utf-8"),
        ("json", ("json", False, None), "JSON, utf-8"),
        ("parquet", ("parquet", False, None), "Parquet"),
        ("xlsx", ("xlsx", False, True), "xlsx, sheet 'Sheet1', a header"),
    ],
)
def test_how_a_file_was_read(read, way, fields, said):
    dataset = read(SAVED[way])
    assert (dataset.table.format, dataset.table.compressed, dataset.table.has_header) == fields
    assert f"; {said}; " in dataset.describe()


REFUSED = {
    "empty": (b"", "is empty"),
    "blank": (b"\n \n", "is empty"),
    "header alone": (b"text,label\n", "no rows"),
    "one column": (b"hello there\nand again\n", "only one column"),
    "random bytes": (random.Random(0).randbytes(5000), "binary"),
    "zeros": (bytes(5000), "binary"),
    "lfs pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "cut in a row": (as_csv(PLAIN)[:-30], "truncated"),
    "cut in a quote": (as_csv(ROWS).partition(b", and one")[0] + b", and", "truncated"),
    "cut in a character": (as_csv(ROWS).partition(b"\xa9")[0], "truncated"),
    **{
        f"cut {name}": (SAVED[name][:-41], "truncated")
        for name in ("gzip", "jsonl", "json", "parquet", "xlsx", "utf-16")
    },
    "json in a fence": (b"```json\n" + SAVED["json"] + b"\n```", "not valid JSON at line 1"),
    "cut in a quote that spans lines": (
        b'label,text\na,x\nb,y\na,"Dear Bob\nthanks, and',
        "truncated",
    ),
    "json of texts to labels": (b'{"one text": "a", "another": "b"}', "no list of records"),
    "many columns": (b"a," * 20_000 + b"\n" + b"1," * 20_000 + b"\n", "limit of 10,000"),
    "long field": (
        b"text,label\nx,a\n" + b"y" * (9 << 20) + b",b\n",
        "row 2 that is past the limit",
    ),
    "deep json": (b'[{"a":' + b"[" * 100_000, "nested too deeply"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refusals(read, kind):
    content, cause = REFUSED[kind]
    with pytest.raises(UsageError, match=cause):
        read(content)


@pytest.mark.parametrize("format", ["gzip", "parquet", "xlsx"])
def test_a_file_that_unpacks_past_the_limit(read, format, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 500)
    with pytest.raises(UsageError, match="unpacks to more"):
        read(SAVED[format])


def test_csv_spectrum(corpus):
    cases = sorted((corpus / "data" / "csv-spectrum" / "csvs").iterdir())
    assert cases
    for case in cases:
        table = read_table(case, ReadOptions())
        records = pyarrow.table(table.columns, table.names).to_pylist()
        assert records == json.loads((case.parents[1] / "json" / f"{case.stem}.json").read_bytes())


@pytest.mark.parametrize("at", [1, 100, 201])
@pytest.mark.parametrize(
    "words", ["café très bon déjà", "检查结果已经出来了", "plain but for one é"]
)
def test_one_bad_byte_in_utf8_is_refused_with_its_line(folder, at, words):
    lines = [b"text,label", *(f"{words} {n},{'ab'[n % 2]}".encode() for n in range(200))]
    lines.insert(at, b"it\x92s fine,a")
    folder.write("d.csv", b"\n".join(lines))
    assert f"except for the byte 0x92 on line {at + 1}," in folder.cli("check", "d.csv").refusal()
