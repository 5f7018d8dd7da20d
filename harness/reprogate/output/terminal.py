"""Results for people: live progress and a matrix in a terminal, plain lines in a pipe."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from reprogate.output.console import Console, say, show_command, show_fact
from reprogate.output.layout import CellGroup, Matrix, folded, group_cells
from reprogate.project.stored.results import RED, CellResult, Results
from reprogate.text import one_line, printable

_STYLES = {"pass": "green", "known": "yellow", "skip": "dim", "error": "bold magenta"}
_EXIT_STYLES = {0: "bold green", 1: "bold red"}
_LOG_LINES = 8
_MOST_SKIPS = 3


def verdict_text(verdict: str) -> Text:
    """Style a verdict. Red ones and errors are in capitals, to stand out without colour too."""
    if verdict in RED or verdict == "error":
        return Text(verdict.upper(), _STYLES.get(verdict, "bold red"))
    return Text(verdict, _STYLES[verdict])


@contextlib.contextmanager
def progress(console: Console, ids: Sequence[str]) -> Iterator[Callable[[CellResult], None]]:
    """Show progress, as a bar or as plain lines. Yield a function to call as each cell ends."""
    if not console.is_terminal:
        yield from _lines_in_order(console, ids)
        return
    columns = (BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn())
    last = TextColumn("{task.description}", markup=False)
    with Progress(*columns, last, console=console.rich, transient=True) as bar:
        task = bar.add_task("importing", total=len(ids))
        yield lambda cell: bar.update(
            task, advance=1, description=one_line(f"{cell.verdict} {cell.id}")
        )


def _lines_in_order(console: Console, ids: Sequence[str]) -> Iterator[Callable[[CellResult], None]]:
    waiting: dict[str, CellResult] = {}
    upcoming = list(reversed(ids))

    def finished(cell: CellResult) -> None:
        waiting[cell.id] = cell
        while upcoming and upcoming[-1] in waiting:
            _show_line(console, waiting.pop(upcoming.pop()))

    yield finished
    for cell in waiting.values():
        _show_line(console, cell)


def show_lines(console: Console, results: Results) -> None:
    """Print the lines that a pipe would have got while the cells ran."""
    for cell in () if console.is_terminal else results.cells:
        _show_line(console, cell)


def _show_line(console: Console, cell: CellResult) -> None:
    if not _comes_last(cell):
        _print_line(console, cell)


def _comes_last(cell: CellResult) -> bool:
    """Whether it may yet be folded into one line with others."""
    return cell.verdict == "skip" and cell.target is None


def _print_line(console: Console, cell: CellResult) -> None:
    line = f"{cell.verdict:<10} {cell.id}  {one_line(cell.message)}".rstrip()
    print(printable(line), file=console.file, flush=True)


def show_results(console: Console, results: Results, verbose: bool = False) -> None:
    """Print everything but the summary. ``verbose`` adds how each cell passed, and whole logs."""
    results = results if verbose else folded(results)
    for cell in () if console.is_terminal else filter(_comes_last, results.cells):
        _print_line(console, cell)
    if console.is_terminal:
        _show_matrix(console, results)
        for cell in results.cells:
            if cell.verdict == "pass" and cell.message and (verbose or cell.scenario == "dataset"):
                say(console, f"{cell.id}: {one_line(cell.message)}")
    for group in group_cells(results, ["skip"]) if console.is_terminal else ():
        ids = [cell.id for cell in group.cells]
        which = ", ".join(ids) if len(ids) <= _MOST_SKIPS else f"{len(ids)} cells"
        say(console, f"skip {which}: {one_line(group.first.message)}", "dim")
    for group in group_cells(results):
        if not (results.interrupted and group.first.verdict == "error"):
            _show_group(console, group, verbose)
    say(console)
    for note in (*results.notes, *results.problems):
        say(console, f"note: {one_line(note, 1000)}")


def show_summary(console: Console, results: Results) -> None:
    say(console, results.summary, _EXIT_STYLES.get(results.exit_code, "bold yellow"))


def _show_matrix(console: Console, results: Results) -> None:
    matrix = Matrix.of(results)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("scenario", *matrix.columns):
        table.add_column(Text(printable(heading)), overflow="fold")
    for name, cells in matrix.rows.items():
        table.add_row(
            Text(printable(name)), *(verdict_text(cell.verdict) if cell else "" for cell in cells)
        )
    console.rich.print(table)
    say(console)


def _show_group(console: Console, group: CellGroup, verbose: bool) -> None:
    say(console)
    for cell in group.cells:
        title = Text.assemble(verdict_text(cell.verdict), " ", printable(cell.id))
        console.rich.print(title, soft_wrap=True)
    for label, text in group.facts():
        show_fact(console, label, text)
    cell = group.first
    unexplained = cell.verdict == "error" or cell.fault in (None, "fails-on-clean-data", "hang")
    log = printable(cell.log).strip().splitlines()
    if log and cell.outcome != "pass" and (verbose or unexplained):
        show_fact(console, "log", "\n".join(log if verbose else log[-_LOG_LINES:]))
    for cell in group.cells:
        if cell.rerun:
            show_command(console, "rerun", cell.rerun)
