"""Results as one page that needs no other file, no network and no script."""

from pathlib import Path

import jinja2

from reprogate.output import charts
from reprogate.output.classes import class_tables
from reprogate.output.layout import CellGroup, Matrix, folded, group_cells
from reprogate.project.stored.results import Results
from reprogate.text import printable

_MARKS = {"pass": "✓", "known": "≈", "skip": "\N{EN DASH}", "error": "!", "lost": "?", "fixed": "↑"}


def render(results: Results) -> str:
    results = folded(results)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    changes = {(cell.env, str(each)): each for cell in results.cells for each in cell.changes}
    return environment.get_template("page.html.jinja").render(
        results=results,
        matrix=Matrix.of(results),
        attention=group_cells(results),
        quiet=group_cells(results, ["known", "skip"]),
        changes=[(env, change) for (env, _), change in changes.items()],
        anchors={cell.id: f"cell-{index}" for index, cell in enumerate(results.cells)},
        facts=lambda cell: CellGroup([cell], results.faults.get(cell.fault or "")).facts(),
        by_class=class_tables(results),
        marks=_MARKS,
        charts=charts,
    )
