"""``reprogate diagnose``."""

import contextlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TextIO

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch, writable_paths
from reprogate.data.options import ReadOptions
from reprogate.errors import GREEN, INCOMPLETE, RED, UsageError, require_posix

_DEFAULT_BUDGET = "15m"
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


@options.reads_data
def command(
    reading: ReadOptions,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", show_default=False)
    ] = None,
    data: Annotated[
        Path | None, option("--data", "FILE", "Check this. Default: the files that it opens.")
    ] = None,
    try_fixes: Annotated[
        bool, switch("--try-fixes", "Run it again on other versions, until it passes.")
    ] = False,
    budget: Annotated[
        str | None,
        option("--budget", "TIME", f"For --try-fixes, as 90s or 1h. Default: {_DEFAULT_BUDGET}."),
    ] = None,
    json: options.Json = None,
    markdown: options.Markdown = None,
    config: options.Config = None,
    writable: options.Writable = None,
    show_private: options.ShowPrivate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Run a command once, and say why it fails.

    Exits 1 if it fails or has a silent fault, and 3 if it succeeds with no training to be seen.
    """
    require_posix("diagnose")
    from reprogate.cli.sections import publish
    from reprogate.commands.diagnose import wording
    from reprogate.commands.diagnose.steps import Question, diagnose
    from reprogate.output.console import open_console, say
    from reprogate.output.files import Outputs, files_named_by
    from reprogate.output.privacy.door import Door
    from reprogate.project.plugins import project_catalogue

    if not words:
        raise UsageError("give the command after --, as in: reprogate diagnose -- python train.py")
    if budget is not None and not try_fixes:
        raise UsageError("--budget limits --try-fixes. Add that, or leave it out.")
    if data and not os.path.isfile(data):
        raise UsageError(f"--data {data} is not a file. Check its path.")
    seconds = _seconds(_DEFAULT_BUDGET if budget is None else budget) if try_fixes else None
    inputs = [data, config, *files_named_by(words)]
    outputs = Outputs({"--json": json, "--markdown": markdown}, inputs, overwrite)
    out = sys.stderr if outputs.take_stdout else sys.stdout
    progress, door = open_console(stderr=True), Door(show_private)
    allowed = writable_paths(config, writable) if try_fixes else []
    report = diagnose(
        Question(words, data, reading, seconds, allowed),
        project_catalogue(config),
        door,
        (_passing_to(out), _passing_to(sys.stderr)),
        lambda attempt: say(progress, wording.describe(attempt)),
    )
    say(progress, "")
    with outputs:
        publish(report, wording.sections, door, outputs)
    is_red = report.exit_code or report.diagnoses
    raise typer.Exit(RED if is_red else GREEN if report.observed else INCOMPLETE)


def _seconds(budget: str) -> float:
    time = re.fullmatch(
        r"(\d{1,6}(?:\.\d+)?) *(?:([smh])(?:ecs?|ins?|rs?)?)?", budget.strip().lower()
    )
    if not time or not float(time[1]):
        raise UsageError(
            f"--budget {budget!r} is not a length of time. Write it as 90s, 10m or 1h."
        )
    return float(time[1]) * _UNITS[time[2] or ""]


def _passing_to(stream: TextIO) -> Callable[[bytes], None]:
    def write(chunk: bytes) -> None:
        with contextlib.suppress(OSError):  # as after `| head`: the reports are still wanted
            stream.buffer.write(chunk)
            stream.buffer.flush()

    return write
