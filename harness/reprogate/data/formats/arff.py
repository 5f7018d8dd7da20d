"""Weka's ARFF. SciPy's reader takes no strings, and no other is maintained."""

import re

from reprogate.data import limits
from reprogate.data.content import Content, LineSource, Text, numbered_lines
from reprogate.data.options import ReadOptions
from reprogate.data.table import Edit, Progress, Table, strings

_START = re.compile(rb"(?i)(?>\s*+%[^\n]*+)*+\s*+@relation\s")
_QUOTED = r"""'(?>[^'\\]|\\.)*+'|"(?>[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}})?")
_FIELD = re.compile(rf"[,\t] *({_QUOTED}(?= *(?:[,\t%]|$))|[^,\t]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def recognises(data: Content, options: ReadOptions) -> bool:
    return bool(_START.match(data))


def read(text: Text, options: ReadOptions, progress: Progress) -> Table:
    lines = {n: line for n, line in numbered_lines(text).items() if line.lstrip()[:1] != "%"}
    start = next((n for n, line in lines.items() if line.strip().lower() == "@data"), None)
    if start is None:
        raise limits.truncated("it has no @data line")
    above = [line for number, line in lines.items() if number <= start]
    body = {number: line for number, line in lines.items() if number > start}
    attributes = list(filter(None, map(_ATTRIBUTE.match, above)))
    if any(line.lstrip().startswith("{") for line in body.values()):
        raise limits.Unreadable("is sparse ARFF, which holds counts of words. Give the texts.")
    limits.check_columns(width := len(attributes))
    rows = [_fields(line) for line in body.values()]
    malformed = {}
    for row, fields in enumerate(rows):
        if len(fields) != width:
            malformed[row] = limits.wrong_width(len(fields), width)
    columns = [strings([r[at] if len(r) == width else None for r in rows]) for at in range(width)]
    names = [str(_value(each[1])) for each in attributes]
    declared = {at: [*map(str, _fields(each[2]))] for at, each in enumerate(attributes) if each[2]}

    def rewrite(row: int, line: str, edit: Edit) -> str:
        values = [value and edit(row, at, value) for at, value in enumerate(_fields(line))]
        return ",".join("?" if value is None else _field(value) for value in values)

    def header(edit: Edit | None) -> str:
        if edit is None:
            return "\n".join([*above, ""])
        written = [each.string for each in attributes]
        for at, classes in declared.items():  # the header names every class, so it is edited too
            edited = dict.fromkeys(_field(edit(0, at, name)) for name in classes)
            written[at] = f"@attribute {attributes[at][1]} {{{','.join(edited)}}}"
        return "\n".join(["@relation data", *written, "@data", ""])

    source = LineSource(text, list(body), list(body.values()), rewrite, header)
    return Table(names, columns, source, "arff", malformed, declared=declared, typed=True)


def _fields(line: str) -> list[str | None]:
    return [_value(field.strip()) for field in _FIELD.findall(f",{line.strip()}")]


def _value(field: str) -> str | None:
    if not re.fullmatch(_QUOTED, field):
        return None if field == "?" else field
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), field[1:-1])


def _field(value: str) -> str:
    if re.fullmatch(r"[\w.+-]+", value):
        return value
    escaped = re.sub(r"(['\\])", r"\\\1", value)
    return "'" + escaped.translate({ord(c): f"\\{name}" for name, c in _ESCAPES.items()}) + "'"
