"""The HTML page's two tables for a cell on the user's rows: each class's change, and confusions."""

from dataclasses import dataclass
from typing import NamedTuple

from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.results import CellResult, Results

_MOST_CLASSES = 15


class ClassRow(NamedTuple):
    name: str
    rows: int
    predicted: int
    f1: float
    f1_before: float | None
    confused: list[int]  # its rows, by which of the shown classes they were taken for
    elsewhere: int  # its rows that were taken for a class that is not shown


@dataclass(frozen=True)
class ClassTables:
    cell: CellResult
    shown: list[ClassRow]
    hidden: int
    is_numbered: bool


def class_tables(results: Results) -> list[ClassTables]:
    """Return the tables of each ``dataset`` cell, or of the control where there is none."""
    counted = [cell for cell in results.cells if cell.confusion]
    whole = {cell.key.setup for cell in counted if cell.scenario == "dataset"}
    return [
        tables
        for cell in counted
        if cell.scenario == "dataset" or (cell.scenario == CONTROL and cell.key.setup not in whole)
        if (tables := _tables(cell))
    ]


def _tables(cell: CellResult) -> ClassTables | None:
    """Of many classes, keep those that fell most or, with no baseline, the worst."""
    if cell.confusion is None:
        return None
    names, now, then = cell.confusion.classes, cell.confusion.tally(), cell.confusion.baseline
    counts = {(true, given): rows for true, given, rows in cell.confusion.counts}
    used = [at for at in range(len(names)) if now.rows[at] or now.predicted[at]]
    worst = sorted(used, key=lambda at: now.f1(at) - (then.f1(at) if then else 0))
    shown = sorted(worst[:_MOST_CLASSES])
    rows = []
    for at in shown:
        confused = [counts.get((at, given), 0) for given in shown]
        scores = now.f1(at), then.f1(at) if then else None
        elsewhere = now.rows[at] - sum(confused)
        rows.append(
            ClassRow(names[at], now.rows[at], now.predicted[at], *scores, confused, elsewhere)
        )
    return ClassTables(cell, rows, len(used) - len(shown), names[0] == "#1")
