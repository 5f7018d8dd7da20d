"""The arrangement that every report shares: the matrix, and cells grouped by signature."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from reprogate.project.report import Fact, where_fact
from reprogate.project.stored.results import (
    RED,
    WORST_FIRST,
    CellResult,
    FaultNote,
    Results,
    Verdict,
)
from reprogate.text import counted, printable

NEEDS_ATTENTION: tuple[Verdict, ...] = (*RED, "error")
_HEADINGS = {"fail": "error", "error": "error", "skip": "skipped", "pass": "now"}
_UNKNOWN = "Unknown: the evidence names no fault."


def row_name(cell: CellResult) -> str:
    return cell.id.partition("/")[0]


def folded(results: Results) -> Results:
    """Return the results with one note in place of the skipped cells that nobody asked for."""
    unasked = {cell.id: cell.scenario for cell in results.unasked()}
    if not unasked:
        return results
    names = ", ".join(dict.fromkeys(unasked.values()))
    note = f"skipped {counted(len(unasked), 'check')} of packages that are not here: {names}"
    kept = [cell for cell in results.cells if cell.id not in unasked]
    return results.model_copy(update={"cells": kept, "notes": [*results.notes, note]})


@dataclass(frozen=True)
class Matrix:
    """Scenarios down, and targets across, with environment and device where those vary."""

    columns: list[str]
    rows: dict[str, list[CellResult | None]]

    @classmethod
    def of(cls, results: Results) -> Matrix:
        cells = results.cells
        varying = [axis for axis in ("env", "device") if len({getattr(c, axis) for c in cells}) > 1]

        def column(cell: CellResult) -> str:
            return "/".join(
                [cell.target or "no target", *(getattr(cell, axis) for axis in varying)]
            )

        columns = list(dict.fromkeys(map(column, sorted(cells, key=lambda c: c.target is None))))
        placed = {(row_name(cell), column(cell)): cell for cell in cells}
        names = dict.fromkeys(map(row_name, cells))
        return cls(columns, {row: [placed.get((row, each)) for each in columns] for row in names})


@dataclass(frozen=True)
class CellGroup:
    """Cells that have the same verdict for the same reason."""

    cells: list[CellResult]
    fault: FaultNote | None

    @property
    def first(self) -> CellResult:
        return self.cells[0]

    def facts(self) -> list[Fact]:
        """List what a reader needs: the error, the cause and the fix."""
        cell = self.first
        facts = [Fact(_HEADINGS[cell.outcome], cell.message or "passes", "quote")]
        if cell.where:
            facts.append(where_fact(cell.where, cell.source_line))
        cause = _UNKNOWN if cell.provoked else ""
        facts += [
            Fact("tried", " ".join(dict.fromkeys(c.provoked for c in self.cells if c.provoked))),
            Fact("why", cell.reason),
            Fact("changed", ", ".join(map(str, cell.changes))),
            Fact("fault", cell.fault or ""),
            Fact("cause", self.fault.cause if self.fault else cause),
            *(Fact("doctor", line) for line in cell.doctor),
            Fact("fix", self.fault.fix if self.fault else ""),
        ]
        return [fact for fact in facts if fact.text]


def group_cells(
    results: Results, verdicts: Collection[Verdict] = NEEDS_ATTENTION
) -> list[CellGroup]:
    """Group the cells that have one of these verdicts, regressions first."""
    groups = defaultdict(list)
    for cell in sorted(results.cells, key=lambda each: WORST_FIRST.index(each.verdict)):
        if cell.verdict in verdicts:
            same = (cell.signature or cell.message, cell.fault, cell.reason, str(cell.changes))
            groups[cell.verdict, str(cell.where), *same].append(cell)
    return [CellGroup(cells, results.faults.get(cells[0].fault or "")) for cells in groups.values()]


def explain(results: Results, cell: CellResult) -> str:
    """Return one cell's facts as plain lines."""
    facts = CellGroup([cell], results.faults.get(cell.fault or "")).facts()
    if cell.rerun:
        facts.append(Fact("rerun", cell.rerun))
    return printable("\n".join(f"{fact.label}: {fact.text}" for fact in facts))
