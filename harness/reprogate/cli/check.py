"""``reprogate check``."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError

if TYPE_CHECKING:
    from reprogate.data.checks.report import CheckReport
    from reprogate.output.console import Console


@options.reads_data
def command(
    reading: ReadOptions,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", readable=False, show_default=False)
    ],
    clean: Annotated[Path | None, option("--clean", "OUT", "Write the usable rows here.")] = None,
    eval: Annotated[Path | None, option("--eval", "FILE", "Check this against FILE too.")] = None,
    missing: Annotated[
        list[str] | None, option("--missing", "VALUE", "Another label that means missing.")
    ] = None,
    tokenizer: Annotated[
        Path | None, option("--tokenizer", "PATH", "A tokenizer.json, to count real tokens.")
    ] = None,
    max_tokens: Annotated[
        int, option("--max-tokens", "N", "What is too long. Default: 512.")
    ] = 512,
    show_text: Annotated[bool, switch("--show-text", "Quote the rows that are found.")] = False,
    json: options.Json = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the rows of a data file that break training. Exits 1 if there is an error."""
    # pyarrow's default allocator keeps what it frees, a third more at the peak.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from reprogate.data.checks.files import check_files
    from reprogate.data.checks.inspection import Rules
    from reprogate.data.checks.lengths import load_tokenizer
    from reprogate.data.checks.report import dropped_list_of
    from reprogate.output.console import open_console, status
    from reprogate.output.files import Outputs
    from reprogate.project.report import Report

    if len(files) > 1 and (clean or json):
        raise UsageError("--clean and --json take one FILE. Check the files one at a time.")
    paths = {"--clean": clean, "--clean's list": clean and dropped_list_of(clean), "--json": json}
    outputs = Outputs(paths, [*files, eval, tokenizer], overwrite)
    rules = Rules(missing or (), max_tokens, load_tokenizer(tokenizer) if tokenizer else None)

    def check(file: Path) -> CheckReport:
        with status("reading") as show:

            def stage(name: str) -> Callable[[float], None]:
                return lambda done: show(f"{name} {done:.0%}")

            return check_files(file, eval, clean, reading, rules, show_text, stage)

    errors = 0
    with outputs:
        for report in map(check, files):
            outputs.report(report, {"--json": Report.to_json})
            errors += _show(open_console(stderr=outputs.take_stdout), report)
    raise typer.Exit(1 if errors else 0)


def _show(console: Console, report: CheckReport) -> int:
    from reprogate.data.checks.report import ROWS_SHOWN
    from reprogate.output.console import say, show_fact
    from reprogate.text import counted, row_place

    for name, how in report.read_as.items():
        say(console, f"{name}: {how}")
    for note in report.notes:
        say(console, f"note: {note}")
    for found in report.findings:
        where = f" of {found.file}" if len(report.read_as) > 1 else ""
        rows = f": {counted(found.count, 'row')}" if found.count else ""
        title = f"\n{found.severity} {found.id}{rows}{where}"
        say(console, title, "bold red" if found.severity == "error" else "yellow")
        places = [
            row_place(row, line)
            for row, line in zip(found.rows[:ROWS_SHOWN], found.lines, strict=False)
        ]
        show_fact(console, "what", found.message)
        if places:
            show_fact(console, "rows", ", ".join(places) + ", ..." * (found.count > len(places)))
        for example in found.examples:
            show_fact(console, str(example.row), f"{example.label!r}: {example.text!r}")
        show_fact(console, "fault", found.fault)
        show_fact(console, "fix", found.fix)
    say(console)
    if report.clean:
        wrote = report.clean
        others = f"; the other {wrote.dropped:,} are listed in {wrote.dropped_list}"
        say(
            console,
            f"wrote {counted(wrote.rows, 'row')} to {wrote.file}{others * bool(wrote.dropped)}",
        )
    errors = sum(found.severity == "error" for found in report.findings)
    totals = [
        (len(report.classes), "class"),
        (errors, "error"),
        (len(report.findings) - errors, "warning"),
    ]
    say(
        console,
        ", ".join(counted(*total) for total in totals),
        "bold red" if errors else "bold green",
    )
    return errors
