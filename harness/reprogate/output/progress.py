"""Showing a run as it goes: a bar on a terminal, and one line for each cell in a pipe."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from reprogate.output.results_report import cell_line, comes_last
from reprogate.output.terminal import Console
from reprogate.project.stored.results import CellResult
from reprogate.text import one_line

_Finished = Callable[[CellResult], None]


@contextlib.contextmanager
def progress(console: Console, ids: Sequence[str]) -> Iterator[_Finished]:
    """Yield a function to call as each cell ends."""
    if not console.is_terminal:
        yield from _lines_in_order(console, ids)
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn())
    last = TextColumn("{task.description}", markup=False)
    with Progress(*columns, last, console=console.rich, transient=True) as bar:
        task = bar.add_task("importing", total=len(ids))
        yield lambda cell: bar.update(
            task, advance=1, description=one_line(f"{cell.verdict} {cell.id}")
        )


def _lines_in_order(console: Console, ids: Sequence[str]) -> Iterator[_Finished]:
    waiting: dict[str, CellResult] = {}
    upcoming = list(reversed(ids))

    def show(cell: CellResult) -> None:
        if not comes_last(cell):
            console.say(cell_line(cell))

    def finished(cell: CellResult) -> None:
        waiting[cell.id] = cell
        while upcoming and upcoming[-1] in waiting:
            show(waiting.pop(upcoming.pop()))

    yield finished
    for cell in waiting.values():
        show(cell)
