"""fastText's format: one row a line, with its label written ``__label__name``."""

import re

import pyarrow

from reprogate.data.content import Content
from reprogate.data.options import ReadOptions
from reprogate.data.table import Edit, Progress, Table, strings
from reprogate.data.text import LineSource, Text, numbered_lines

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
    columns = [strings(texts), strings([" ".join(names) or None for names in labels])]
    # An index counts in the file's own order.
    leads = 2 * sum(line.lstrip().startswith(_MARK) for line in lines.values()) >= len(lines)
    at, order = (1, 0) if leads else (0, 1), slice(None, None, -1 if leads else 1)

    def rewrite(row: int, line: str, edit: Edit) -> str:
        names = [f"{_MARK}{edit(row, at[1], name)} " for name in _LABELS.findall(line)]
        return "".join([*names, edit(row, at[0], _LABELS.sub("", line))])

    source = LineSource(text, list(lines), list(lines.values()), rewrite)
    table = Table(["text", "label"][order], columns[order], source, "fasttext", roles=at)
    if any(len(names) > 1 for names in labels):
        table.lists[at[1]] = pyarrow.array(labels, pyarrow.list_(pyarrow.string()))
    return table
