"""``reduce`` from start to end: read the file, reduce it, and write what may be shared."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from reprogate.commands.reduce.bundle import make_bundle
from reprogate.commands.reduce.probes import Settings
from reprogate.commands.reduce.reduction import Reduced, Reduction
from reprogate.data.dataset import read_dataset
from reprogate.data.options import ReadOptions
from reprogate.data.reader import check_same_kind, save_content
from reprogate.errors import GREEN, INCOMPLETE, INTERRUPTED
from reprogate.output.privacy.door import Door
from reprogate.project.files import write_atomically
from reprogate.project.report import Report
from reprogate.text import counted, row_place

_ROWS_SHOWN = 10


@dataclass(kw_only=True)
class ReduceReport(Report):
    OUTPUT: ClassVar = {"failure", "message"}

    rows: list[int]
    lines: list[int | None]
    runs: int
    minimal: bool
    scrubbed: bool
    failure: str
    message: str


def reduce_file(
    file: Path,
    reading: ReadOptions,
    settings: Settings,
    out: Path,
    bundle: Path | None,
    door: Door,
    tell: Callable[[str], None],
    progress: Callable[[str], None],
) -> tuple[ReduceReport, int]:
    """Reduce and save a file; return the report and exit code."""
    dataset = read_dataset(file, reading)
    check_same_kind(dataset.table, out)
    for line in (dataset.describe(), *dataset.table.notes):
        tell(f"{file}: {line}")
    reduction = Reduction(dataset, settings, door, progress)
    reduced = reduction.run()
    is_shareable = reduced.scrubbed or reduced.is_unconfirmed or not settings.scrub
    code = GREEN
    if reduced.interrupted:
        code = INTERRUPTED
    elif reduced.content is None or (reduced.shortfall and settings.scrub):
        code = INCOMPLETE
    lines = list(dataset.table.source.lines(reduced.rows))
    message = _message(reduced, lines, reduction.probes.runs, out, is_shareable)
    if reduced.content is not None and is_shareable:
        save_content(file, dataset.table, out, reduced.content)
    if bundle and code == GREEN:
        content = make_bundle(reduced, file, settings.command, door)
        write_atomically(bundle, content, "the bundle")
    if bundle:
        message += f"\nwrote {bundle}" if code == GREEN else "\nno bundle was written"
    report = ReduceReport(
        rows=[row + 1 for row in reduced.rows],
        lines=lines,
        runs=reduction.probes.runs,
        minimal=reduced.minimal,
        scrubbed=reduced.scrubbed,
        failure=reduced.failure,
        message=os.fsencode(message).decode(errors="replace"),
    )
    return report, code


def _message(
    reduced: Reduced, lines: list[int | None], runs: int, out: Path, is_written: bool
) -> str:
    if reduced.content is None:
        return "nothing was written: the first run had not finished. Pass a larger --budget."
    places = [
        row_place(row + 1, line)
        for row, line in zip(reduced.rows[:_ROWS_SHOWN], lines, strict=False)
    ]
    more = ", ..." if len(reduced.rows) > _ROWS_SHOWN else ""
    size = f"{counted(len(reduced.rows), 'row')}{'' if reduced.minimal else ', not yet minimal,'}"
    heading = [
        f"failure: {reduced.failure}",
        f"{size} after {counted(runs, 'run')}: {', '.join(places)}{more}",
    ]
    if reduced.scrubbed:
        kept = f", apart from the characters {''.join(reduced.kept)!a}" if reduced.kept else ""
        return "\n".join([*heading, f"wrote {out}; its values are synthetic{kept}"])
    why = f": {reduced.shortfall}" if reduced.shortfall else ""
    if not is_written:
        ending = f"nothing was written{why}. --no-scrub writes these rows as they are."
    elif reduced.is_unconfirmed:
        ending = f"wrote {out}; its values are synthetic, and were not yet seen to fail{why}"
    else:
        ending = f"wrote {out}, which is NOT scrubbed and holds original data{why}"
    return "\n".join([*heading, ending])
