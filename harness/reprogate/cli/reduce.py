"""``reprogate reduce``."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch
from reprogate.errors import BAD_PATTERN, UsageError, require_posix

if TYPE_CHECKING:
    from reprogate.reducing.reduction import Reduced, Settings

_UNITS = {"s": 1, "m": 60, "h": 3600}
_ROWS_SHOWN = 10


def command(
    file: options.DataFile,
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND {data}", show_default=False)],
    out: Annotated[Path, option("--out", "FILE", "Write the reduced file here.")],
    text: options.Text = None,
    label: options.Label = None,
    match: Annotated[
        str | None, option("--match", "REGEX", "The output that counts as this failure.")
    ] = None,
    budget: Annotated[
        str | None, option("--budget", "TIME", "Stop after, say, 90s or 10m.")
    ] = None,
    timeout: Annotated[str | None, option("--timeout", "TIME", "When one run has hung.")] = None,
    jobs: Annotated[int, option("--jobs", "N", "Runs at once. Default: 1.")] = 1,
    no_scrub: Annotated[bool, switch("--no-scrub", "Keep the original values.")] = False,
    bundle: Annotated[Path | None, option("--bundle", "ZIP", "Write a bug report's files.")] = None,
    json: options.Json = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    quote: options.Quote = None,
    header: options.Header = None,
    skip_lines: options.SkipLines = None,
    sheet: options.Sheet = None,
) -> None:
    """Shrink a data file to the fewest rows on which COMMAND fails, and scrub them.

    Exits 0 when done, and 3 if original content had to stay or the budget ran out.
    """
    require_posix("reduce")
    from reprogate.cli.outputs import STDOUT, check_outputs, write_output
    from reprogate.data.dataset import read_dataset
    from reprogate.data.options import ReadOptions
    from reprogate.data.reader import check_same_kind, save_content
    from reprogate.reducing.bundle import make_bundle
    from reprogate.reducing.reduction import ReduceReport, Reduction, Unsteady
    from reprogate.reports.console import open_console, say
    from reprogate.storage.atomic import write_atomically
    from reprogate.worker import processes

    settings = _settings(words, match, budget, timeout, jobs, not no_scrub)
    outputs = [("--out", out), ("--bundle", bundle), ("--json", json)]
    check_outputs(outputs, [file])
    reading = ReadOptions(
        text, label, format, encoding, separator, quote, header, skip_lines, sheet
    )
    dataset = read_dataset(file, reading)
    check_same_kind(dataset.table, out)
    progress = open_console(stderr=True)
    for line in (dataset.describe(), *dataset.table.notes):
        say(progress, f"{file}: {line}", "dim")

    reduction = Reduction(dataset, settings, lambda line: say(progress, line, "dim"))
    processes.adopt_orphans()
    try:
        reduced = reduction.run()
    except Unsteady as problem:
        say(progress, f"reprogate: {problem}")
        raise typer.Exit(3) from None
    finally:
        processes.kill_descendants()

    code = 130 if reduced.interrupted else 3 if reduced.shortfall and not no_scrub else 0
    lines = list(dataset.table.source.lines(reduced.rows))
    message = _message(reduced, lines, reduction.probes.runs, out)
    if reduced.content is None:
        code = code or 3
    else:
        save_content(dataset.table, out, reduced.content)
    if bundle and code == 0:
        write_atomically(bundle, make_bundle(reduced, file, words, reduction.hide), "the bundle")
    if bundle:
        message += f"\nwrote {bundle}" if code == 0 else "\nno bundle was written"
    if json:
        report = ReduceReport(
            rows=[row + 1 for row in reduced.rows],
            lines=lines,
            runs=reduction.probes.runs,
            minimal=reduced.minimal,
            scrubbed=reduced.scrubbed,
            failure=reduced.failure,
            message=os.fsencode(message).decode(errors="replace"),
        )
        write_output(json, report.to_json(), "the JSON report")
    say(open_console(stderr=json == STDOUT), message)
    raise typer.Exit(code)


def _settings(
    words: list[str],
    match: str | None,
    budget: str | None,
    timeout: str | None,
    jobs: int,
    scrub: bool,
) -> Settings:
    from reprogate.reducing.probes import DATA
    from reprogate.reducing.reduction import Settings

    if sys.platform == "win32":
        raise UsageError("reduce needs Linux or macOS. On Windows, use WSL.")
    if not any(DATA in word for word in words):
        raise UsageError("put {data} in the command, where it takes the file: -- train.py {data}")
    if jobs < 1:
        raise UsageError("--jobs must be 1 or more.")
    try:
        pattern = re.compile(match, re.MULTILINE) if match else None
    except BAD_PATTERN as error:
        raise UsageError(f"--match is not a regular expression: {error}.") from None
    seconds = _seconds("--budget", budget), _seconds("--timeout", timeout)
    return Settings(words, pattern, *seconds, jobs, scrub)


def _seconds(flag: str, time: str | None) -> float | None:
    if time is None:
        return None
    part = r"(\d+(?:\.\d+)?) ?(?:(s|m|h)(?:ec|in|r)?|$)"
    parts = re.findall(part, time) if re.fullmatch(f"(?:{part})+", time) else []
    seconds = sum(float(number) * _UNITS[unit or "s"] for number, unit in parts)
    if not seconds:
        raise UsageError(
            f"{flag} takes a time above zero, such as 90s, 10m or 1h30m, not {time!r}."
        )
    return seconds


def _message(reduced: Reduced, lines: list[int | None], runs: int, out: Path) -> str:
    from reprogate.messages.text import counted, row_place

    if reduced.content is None:
        return "nothing was written: the first run had not finished. Give it a larger --budget."
    places = [
        row_place(row + 1, line)
        for row, line in zip(reduced.rows[:_ROWS_SHOWN], lines, strict=False)
    ]
    more = ", ..." * (len(reduced.rows) > _ROWS_SHOWN)
    size = f"{counted(len(reduced.rows), 'row')}{'' if reduced.minimal else ', not yet minimal,'}"
    said = [
        f"failure: {reduced.failure}",
        f"{size} after {counted(runs, 'run')}: {', '.join(places)}{more}",
    ]
    if reduced.scrubbed:
        kept = f", apart from the characters {''.join(reduced.kept)!a}" if reduced.kept else ""
        return "\n".join([*said, f"wrote {out}; its values are synthetic{kept}"])
    why = f": {reduced.shortfall}" if reduced.shortfall else ""
    return "\n".join([*said, f"wrote {out}, which is NOT scrubbed and holds original data{why}"])
