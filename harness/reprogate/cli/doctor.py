"""``reprogate doctor``."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch

if TYPE_CHECKING:
    from reprogate.doctor.checklist import DoctorReport
    from reprogate.output.console import Console

_MARKS = {"error": ("✗", "bold red"), "warning": ("!", "yellow"), "info": ("✓", "green")}


def command(
    python: options.Python = None,
    path: Annotated[Path | None, option("--path", "DIR", "A folder of native libraries.")] = None,
    image: Annotated[str | None, option("--image", "NAME", "A container image.")] = None,
    require: Annotated[
        str | None, option("--require", "cuda[:N]", "Whatever blocks CUDA is an error.")
    ] = None,
    probe: Annotated[bool, switch("--probe", "Also import and compute, in a child.")] = False,
    timeout: Annotated[float, option("--timeout", "S", "Seconds for each probe.")] = 120,
    json: options.Json = None,
    markdown: options.Markdown = None,
    config: options.Config = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Check an environment's libraries, driver and packages. Exits 1 if there is an error."""
    from reprogate.commands import doctor_markdown as markdown_report
    from reprogate.doctor.examination import examine
    from reprogate.output.console import open_console, status
    from reprogate.output.files import Outputs
    from reprogate.project.report import Report

    outputs = Outputs({"--json": json, "--markdown": markdown}, [python, config], overwrite)
    with status("probing") if probe or image else contextlib.nullcontext():
        report = examine(python, path, image, require, timeout if probe else None, config)
    with outputs:
        outputs.report(report, {"--json": Report.to_json, "--markdown": markdown_report.render})
    _show(open_console(stderr=outputs.take_stdout), report)
    raise typer.Exit(1 if report.errors else 0)


def _show(console: Console, report: DoctorReport) -> None:
    from reprogate.output.console import say, show_command

    for check in report.checks:
        findings = [finding for finding in report.findings if finding.check == check.name]
        if findings or check.notes:
            severities = {finding.severity for finding in findings} | {"info"}
            mark, style = next(_MARKS[worst] for worst in _MARKS if worst in severities)
            say(console, f"[{mark}] {check.name}", style)
        for note in check.notes:
            say(console, f"    {note}", "dim")
        for finding in findings:
            fault = f" [{finding.fault}]" if finding.fault else ""
            say(
                console,
                f"    {finding.severity}: {finding.message}{fault}",
                _MARKS[finding.severity][1],
            )
            if finding.fix:
                show_command(console, "    fix", finding.fix)
    warnings = sum(finding.severity == "warning" for finding in report.findings)
    say(console, f"\nerrors: {report.errors}, warnings: {warnings}", "bold")
