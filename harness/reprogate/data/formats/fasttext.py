"""fastText's format: one row a line, with its label written ``__label__name``."""

import re

import pyarrow

from reprogate.data.content import Content, LineSource, Text, numbered_lines
from reprogate.data.options import ReadOptions
from reprogate.data.table import Edit, Progress, Table, strings

_LABELS = re.compile(r"(?<![^ \t])__label__([^ \t]*)[ \t]?")
_MARK = "__label__"


def recognises(data: Content, options: ReadOptions) -> bool:
    """Say whether most of the first lines begin or end with a label."""
    lines = [line for line in data[: 1 << 16].splitlines()[:50] if line.strip()]
    labelled = re.compile(rb"^__label__[^\s,;]*(?:\s|$)| __label__\S*\s*$")
    return 2 * sum(bool(labelled.search(line)) for line in lines) >= max(len(lines), 1)


def read(text: Text, options: ReadOptions, progress: Progress) -> Table:
    lines = numbered_lines(text)
    labels = [_LABELS.findall(line) for line in lines.values()]
    texts = [_LABELS.sub("", line) for line in lines.values()]
    header = ["text", "label"]
    columns = [strings(texts), strings([" ".join(names) or None for names in labels])]
    if 2 * sum(line.lstrip().startswith(_MARK) for line in lines.values()) >= len(lines):
        header, columns = header[::-1], columns[::-1]  # an index counts in the file's own order
    text_at, label_at = header.index("text"), header.index("label")

    def rewrite(row: int, line: str, edit: Edit) -> str:
        names = [f"{_MARK}{edit(row, label_at, name)} " for name in _LABELS.findall(line)]
        return "".join([*names, edit(row, text_at, _LABELS.sub("", line))])

    source = LineSource(text, list(lines), list(lines.values()), rewrite)
    table = Table(header, columns, source, "fasttext", roles=(text_at, label_at))
    if any(len(names) > 1 for names in labels):
        table.lists[label_at] = pyarrow.array(labels, pyarrow.list_(pyarrow.string()))
    return table
