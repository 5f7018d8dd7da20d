"""``reprogate doctor``."""

from __future__ import annotations

import re
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch
from reprogate.errors import UsageError, require_posix, unknown

if TYPE_CHECKING:
    from rich.console import Console

    from reprogate.doctor.checklist import DoctorReport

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
) -> None:
    """Check an environment's libraries, driver and packages. Exits 1 if there is an error."""
    from reprogate.catalogue.plugins import project_catalogue
    from reprogate.cli.outputs import STDOUT, check_outputs, write_output
    from reprogate.doctor import markdown_report
    from reprogate.reports.console import open_console

    if probe or image:
        require_posix("--probe" if probe else "--image")
    required = re.fullmatch(r"cuda(?::([0-9]{1,6}))?", require or "")
    if require and not required:
        raise unknown("requirement", require, ["cuda", "cuda:0"])
    if path and (python or probe or image):
        raise UsageError("--path inspects a plain folder. Leave out --python, --image and --probe.")
    outputs = [("--json", json), ("--markdown", markdown)]
    check_outputs(outputs, [python])
    gpu = int(required[1] or 0) if required else None
    if image is not None:
        from reprogate.doctor.image import examine_image

        inside = str(python) if python else None
        limit = timeout if probe else None
        report = examine_image(image, inside, project_catalogue(config), gpu, limit)
    else:
        report = _examine(python, path, gpu, config, timeout if probe else None)
    if json:
        write_output(json, report.to_json(), "the JSON report")
    if markdown:
        write_output(markdown, markdown_report.render(report), "the Markdown report")
    _show(open_console(stderr=STDOUT in (json, markdown)), report)
    raise typer.Exit(1 if report.errors else 0)


def _examine(
    python: Path | None,
    path: Path | None,
    gpu: int | None,
    config: Path | None,
    probe_timeout: float | None,
) -> DoctorReport:
    from reprogate.catalogue.plugins import project_catalogue
    from reprogate.doctor.checklist import examine
    from reprogate.doctor.nvml import ask_driver
    from reprogate.doctor.surveying import survey_folder, survey_python

    threading.Thread(target=ask_driver).start()  # its answer is ready when a check wants it
    survey = survey_folder(path, gpu) if path else survey_python(python, gpu)
    catalogue = project_catalogue(config)
    checks = list(catalogue.checks.values())
    if probe_timeout is not None:
        from reprogate.doctor.probing import probe_check

        checks.append(probe_check(catalogue.faults, probe_timeout))
    return examine(survey, checks)


def _show(console: Console, report: DoctorReport) -> None:
    from reprogate.reports.console import say, show_command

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
