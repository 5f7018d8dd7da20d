"""A table with one token a row and a column that says which sentence it is in."""

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow
import pyarrow.compute as pc

from reprogate.data.guess.header import fold
from reprogate.data.lists import are_tags, flat, grouped
from reprogate.data.options import ReadOptions
from reprogate.data.table import Edit, RowSource, Table

_SENTENCE = re.compile(
    r"(?:sent(?:ence)?|doc(?:ument)?|text)(?:#|id|idx|index|no|num|number)?|sid|id"
)
_TOKEN = re.compile(r"words?|tokens?|form")


def as_sentences(table: Table, options: ReadOptions) -> Table:
    """Return the table with a row for each sentence, if it has one for each token."""
    if table.lists or options.task not in (None, "tokens") or len(table.columns) < 3:
        return table
    samples = [column[:2000].to_pylist() for column in table.columns]
    names = [fold(name) for name in table.names or [""] * len(samples)]
    single = [all(" " not in (value or "").strip() for value in each) for each in samples]
    tagged = options.task or any(map(are_tags, samples))
    named = any(_TOKEN.fullmatch(name) and one for name, one in zip(names, single, strict=False))
    if not (named or (tagged and sum(single) >= len(single) - 1)):
        return table
    candidates = [at for at, name in enumerate(names) if _SENTENCE.fullmatch(name)]
    candidates.sort(key=lambda at: not names[at].startswith("sent"))
    if tagged and not candidates:
        candidates = [0]
    for at in candidates:
        column = flat(table.columns[at])
        # The id may stand only on a sentence's first row.
        ids = pc.fill_null_forward(pc.if_else(pc.equal(column, ""), None, column))
        starts = grouped(pc.fill_null(ids, ""))
        if len(starts) - 1 <= table.rows / 2:
            return _regrouped(table, starts, at)
    return table


def _regrouped(table: Table, starts: pyarrow.Array, id_column: int) -> Table:
    lists = {
        at: pyarrow.ListArray.from_arrays(starts, pc.fill_null(flat(column), ""))
        for at, column in enumerate(table.columns)
    }
    columns = [pyarrow.chunked_array([pc.binary_join(each, " ")]) for each in lists.values()]
    del lists[id_column]
    firsts = starts.to_pylist()
    malformed = {bisect.bisect(firsts, row) - 1: why for row, why in table.malformed.items()}
    return replace(
        table,
        columns=columns,
        lists=lists,
        malformed=malformed,
        source=_Sentences(table.source, firsts),
        token_a_row=True,
        surrogates={},
        typed=True,
    )


@dataclass(frozen=True)
class _Sentences:
    tokens: RowSource
    starts: list[int]

    def lines(self, rows: Sequence[int]) -> Sequence[int | None]:
        return self.tokens.lines([self.starts[row] for row in rows])

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        return self.tokens.dump(
            [at for row in rows for at in range(*self.starts[row : row + 2])], edit
        )
