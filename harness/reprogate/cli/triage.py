"""``reprogate triage``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError


@options.reads_data
def command(
    reading: ReadOptions,
    log: Annotated[Path, typer.Argument(metavar="LOG|-", readable=False, show_default=False)],
    data: Annotated[Path | None, option("--data", "FILE", "Look for the rows here.")] = None,
    python: options.Python = None,
    json: options.Json = None,
    markdown: options.Markdown = None,
    config: options.Config = None,
) -> None:
    """Name the faults that a log shows. Exits 1 if none fits."""
    from reprogate.catalogue.plugins import project_catalogue
    from reprogate.cli.outputs import STDOUT, check_outputs, write_output
    from reprogate.reports.console import open_console, say, show_command, show_fact
    from reprogate.triage import confirmation, markdown_report
    from reprogate.triage.diagnosis import TriageReport, diagnose

    from_stdin = log == Path("-")
    outputs = [("--json", json), ("--markdown", markdown)]
    check_outputs(outputs, [None if from_stdin else log, data])
    catalogue = project_catalogue(config)
    try:
        with sys.stdin.buffer if from_stdin else log.open("rb") as stream:
            diagnoses = diagnose(stream, "the input" if from_stdin else str(log), catalogue)
    except OSError as error:
        raise UsageError(
            f"cannot read {log}: {error.strerror}. Give a file, or - for a pipe."
        ) from None
    if data:
        confirmation.confirm_with_data(diagnoses, catalogue, data, reading)
    if python:
        confirmation.confirm_with_doctor(diagnoses, catalogue, python)
    report = TriageReport(diagnoses=confirmation.reranked(diagnoses))

    if json:
        write_output(json, report.to_json(), "the JSON report")
    if markdown:
        write_output(markdown, markdown_report.render(report), "the Markdown reply")
    console = open_console(stderr=STDOUT in (json, markdown))
    for rank, diagnosis in enumerate(report.diagnoses, 1):
        say(
            console,
            "\n" * (rank > 1) + f"{rank}. {diagnosis.fault} ({diagnosis.confidence})",
            "bold",
        )
        for name, fact in markdown_report.facts(diagnosis):
            (show_command if name == "next" else show_fact)(console, name, fact)
    if not report.diagnoses:
        say(console, f"unknown. {markdown_report.UNKNOWN}")
    raise typer.Exit(0 if report.diagnoses else 1)
