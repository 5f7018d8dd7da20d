"""``reprogate verify``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option
from reprogate.data.options import ReadOptions

if TYPE_CHECKING:
    from reprogate.commands.verify.report import VerifyReport
    from reprogate.output.console import Console


@options.reads_data
def command(
    reading: ReadOptions,
    folder: Annotated[str, typer.Argument(metavar="FOLDER", show_default=False)],
    source: Annotated[
        str | None, option("--source", "MODEL", "The torch model that it came from.")
    ] = None,
    data: Annotated[Path | None, option("--data", "FILE", "Labelled rows to predict.")] = None,
    python: Annotated[Path | None, option("--python", "PATH", "The interpreter to use.")] = None,
    timeout: Annotated[float, option("--timeout", "S", "Seconds for all probes.")] = 1800,
    json: options.Json = None,
    markdown: options.Markdown = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Probe an exported ONNX model, with its tokenizer and labels.

    FOLDER may also be one ONNX file, or a hub name. Exits 1 if there is an error, and 3 if the
    probes could not run.
    """
    from reprogate.commands.verify.verification import Verification, verify
    from reprogate.output.console import open_console, status
    from reprogate.output.files import Outputs

    own = [Path(folder, name) for name in ("", "config.json", "tokenizer.json")]
    outputs = Outputs({"--json": json, "--markdown": markdown}, [data, python, *own], overwrite)
    with status("probing"):
        report = verify(Verification(folder, source, data, reading, python, timeout))
    with outputs:
        kind = type(report)
        outputs.report(report, {"--json": kind.to_json, "--markdown": kind.to_markdown})
    _show(open_console(stderr=outputs.take_stdout), report)
    raise typer.Exit(report.exit_code)


def _show(console: Console, report: VerifyReport) -> None:
    from reprogate.output.console import say, show_fact

    for file in report.files:
        say(console, f"{file.file}: {file.about}", "bold")
        rows = file.rows()
        names, shapes = (max(len(row[at]) for row in rows) for at in (1, 2))
        for side, name, shape, allocate in rows:
            buffer = f"allocate {allocate}" if allocate else ""
            say(console, f"  {side:<7}{name:<{names}}  {shape:<{shapes}}  {buffer}".rstrip())
    for note in report.notes:
        say(console, f"note: {note}")
    for found in report.findings:
        style = "bold red" if found.severity == "error" else "yellow"
        say(console, f"\n{found.severity} {found.fault or ''}".rstrip(), style)
        show_fact(console, "what", found.message)
        if found.fix:
            show_fact(console, "fix", found.fix)
    say(console)
    for line in report.not_judged:
        say(console, f"not judged: {line}", "dim")
    for line in report.problems:
        say(console, f"could not run: {line}", "yellow")
    say(console, report.summary, "bold red" if report.exit_code else "bold green")
