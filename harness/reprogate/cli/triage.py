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
    freeze: Annotated[
        Path | None, option("--freeze", "FILE", "Write the packages that the log lists.")
    ] = None,
    json: options.Json = None,
    markdown: options.Markdown = None,
    config: options.Config = None,
    show_private: options.ShowPrivate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Name the faults that a log shows. Exits 1 if none fits."""
    from reprogate.causes import pasted_environment
    from reprogate.causes.engine import triage
    from reprogate.causes.report import TriageReport
    from reprogate.cli.sections import publish
    from reprogate.commands.triage import confirmation, markdown_report
    from reprogate.output.files import Outputs
    from reprogate.output.privacy.door import Door
    from reprogate.project.plugins import project_catalogue

    from_stdin = log == Path("-")
    paths = {"--json": json, "--markdown": markdown, "--freeze": freeze}
    outputs = Outputs(paths, [None if from_stdin else log, data, config], overwrite)
    catalogue, door = project_catalogue(config), Door(show_private)
    door.admit_files(catalogue.plugin_files())
    try:
        with sys.stdin.buffer if from_stdin else log.open("rb") as stream:
            report = triage(
                stream, "the input" if from_stdin else str(log), catalogue, admit=door.admit
            )
    except OSError as error:
        raise UsageError(
            f"cannot read {log}: {error.strerror}. Give a file, or - for a pipe."
        ) from None
    if data:
        inspection = confirmation.inspect_file(data, reading, report.diagnoses)
        confirmation.confirm_with_data(report.diagnoses, catalogue, inspection, reading)
        door.rows = confirmation.rows_of([inspection])
    if python:
        confirmation.confirm_with_doctor(report.diagnoses, catalogue, python)
    report.diagnoses = confirmation.reranked(report.diagnoses)
    listed = report.environment if report.environment and report.environment.packages else None
    if freeze and not listed:
        raise UsageError("--freeze needs a pip list, pip freeze or collect_env in the log.")

    def sections(shown: TriageReport) -> list[markdown_report.Section]:
        parts = list(markdown_report.sections(shown))
        return [*parts, markdown_report.describe_environment(listed, freeze)] if listed else parts

    with outputs:
        if listed and freeze:
            outputs.write("--freeze", pasted_environment.as_requirements(listed))
        publish(report, sections, door, outputs)
    raise typer.Exit(0 if report.diagnoses else 1)
