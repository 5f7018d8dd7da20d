"""Results as one page that needs no other file, no network and no script."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from reprogate.output.results_report import Matrix, cell_facts, folded, group_cells
from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.predictions import Confusion
from reprogate.project.stored.results import CellResult, Results
from reprogate.text import printable

_MARKS = {"pass": "✓", "known": "≈", "skip": "\N{EN DASH}", "error": "!", "lost": "?", "fixed": "↑"}
_WIDTH, _HEIGHT = 300, 110  # of a chart
_MOST_CLASSES = 15


def render(results: Results) -> str:
    results = folded(results)
    changes = {(cell.env, str(each)): each for cell in results.cells for each in cell.changes}
    return fill(
        "page.html.jinja",
        results=results,
        matrix=Matrix.of(results),
        attention=group_cells(results),
        quiet=group_cells(results, ["known", "skip"]),
        changes=[(env, change) for (env, _), change in changes.items()],
        anchors={cell.id: f"cell-{index}" for index, cell in enumerate(results.cells)},
        facts=lambda cell: cell_facts(cell, results.faults),
        by_class=_class_tables(results),
        marks=_MARKS,
        overview=_overview(results),
        chart_of=chart,
    )


def fill(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return (
        environment.get_template(template).render(width=_WIDTH, height=_HEIGHT, **values).lstrip()
    )


class Chart(NamedTuple):
    title: str
    lines: dict[str, str]  # each curve's name, and its SVG points
    low: float
    high: float


def chart(title: str, curves: Mapping[str, Sequence[float | None]]) -> Chart | None:
    """Scale curves to one frame. A NaN is not drawn, and the curve's name says where it began."""
    values = [value for curve in curves.values() for value in curve if value is not None]
    if not values:
        return None
    low, high = min(0.0, *values), max(values)
    steps = max(2, *map(len, curves.values())) - 1
    lines = {}
    for name, curve in curves.items():
        nan = f" (NaN from point {list(curve).index(None) + 1})" if None in curve else ""
        lines[name + nan] = " ".join(
            f"{x * _WIDTH / steps:.1f},{_HEIGHT * (1 - (y - low) / (high - low or 1)):.1f}"
            for x, y in enumerate(curve)
            if y is not None
        )
    return Chart(title, lines, low, high)


def _overview(results: Results) -> list[Chart]:
    """Chart the control, dataset and targetless cells, by scenario, environment and device."""
    groups: dict[str, dict[str, Sequence[float | None]]] = {}
    for cell in results.cells:
        if cell.target is None or cell.scenario in (CONTROL, "dataset"):
            group = groups.setdefault(f"{cell.scenario} in {cell.env} on {cell.device}", {})
            for name, curve in cell.curves.items():
                group[f"{cell.target} {name}" if cell.target else name] = curve
    return [each for title, curves in groups.items() if (each := chart(title, curves))]


class ClassRow(NamedTuple):
    name: str
    rows: int
    predicted: int
    f1: float
    f1_before: float | None
    confused: list[int]  # its rows, by which of the shown classes they were taken for
    elsewhere: int  # its rows that were taken for a class that is not shown


class ClassTables(NamedTuple):
    """The two tables for a cell on the user's rows: each class's change, and confusions."""

    cell: CellResult
    shown: list[ClassRow]
    hidden: int
    is_numbered: bool


def _class_tables(results: Results) -> list[ClassTables]:
    """Return the tables of each ``dataset`` cell, or of the control where there is none."""
    whole = {c.key.setup for c in results.cells if c.confusion and c.scenario == "dataset"}
    tables = []
    for cell in results.cells:
        stands_in = cell.scenario == CONTROL and cell.key.setup not in whole
        if cell.confusion and (cell.scenario == "dataset" or stands_in):
            tables.append(_tables(cell, cell.confusion))
    return tables


def _tables(cell: CellResult, confusion: Confusion) -> ClassTables:
    """Of many classes, keep those that fell most or, with no baseline, the worst."""
    names, now, then = confusion.classes, confusion.tally(), confusion.baseline
    counts = {(true, given): rows for true, given, rows in confusion.counts}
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
