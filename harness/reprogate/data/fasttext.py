"""fastText's format: one row a line, with its label written ``__label__name``."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reprogate.data.content import Content
from reprogate.data.table import Edit, Table, strings
from reprogate.data.text import Text

_LABELS = re.compile(r"(?<![^ \t])__label__([^ \t]*)[ \t]?")
_TEXT, _LABEL = 0, 1


def recognises(data: Content) -> bool:
    """Say whether most of the first lines begin or end with a label."""
    lines = [line for line in data[: 1 << 16].splitlines()[:50] if line.strip()]
    labelled = re.compile(rb"^__label__[^\s,;]*(?:\s|$)| __label__\S*\s*$")
    return 2 * sum(bool(labelled.search(line)) for line in lines) >= max(len(lines), 1)


def read(text: Text) -> Table:
    numbered = enumerate(bytes(text.data).splitlines(), 1)
    lines = {number: line.decode() for number, line in numbered if line.strip()}
    labels = [_LABELS.findall(line) for line in lines.values()]
    texts = [_LABELS.sub("", line) for line in lines.values()]
    columns = [strings(texts), strings([" ".join(names) or None for names in labels])]
    several = sum(len(names) > 1 for names in labels)
    notes = [f"{several:,} rows have several labels; each set counts as a class"] if several else []
    source = _Source(text, list(lines), list(lines.values()))
    return Table(["text", "label"], columns, source, ["fastText"], notes=notes)


@dataclass(frozen=True)
class _Source:
    text: Text
    numbers: list[int]
    spelled: list[str]

    def lines(self, rows: Sequence[int]) -> list[int]:
        return [self.numbers[row] for row in rows]

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        lines = [self._edit(row, edit) if edit else self.spelled[row] for row in rows]
        return self.text.encode("".join(f"{line}\n" for line in lines).encode())

    def _edit(self, row: int, edit: Edit) -> str:
        line = self.spelled[row]
        labels = [f"__label__{edit(row, _LABEL, name)} " for name in _LABELS.findall(line)]
        return "".join([*labels, edit(row, _TEXT, _LABELS.sub("", line))])
