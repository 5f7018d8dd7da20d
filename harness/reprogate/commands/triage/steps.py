"""``triage`` from start to end."""

import sys
from pathlib import Path

from reprogate.causes import pasted_environment
from reprogate.causes.engine import explain_log
from reprogate.causes.report import TriageReport
from reprogate.commands.triage import confirmation
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError
from reprogate.output.privacy.door import Door
from reprogate.project.plugins import Catalogue


def triage_log(
    log: Path | None,
    data: Path | None,
    reading: ReadOptions,
    python: Path | None,
    catalogue: Catalogue,
    door: Door,
) -> TriageReport:
    """Diagnose a log, or else standard input, and check that against the data and the Python."""
    door.admit_files(catalogue.plugin_files())
    try:
        with log.open("rb") if log else sys.stdin.buffer as stream:
            found = explain_log(stream, str(log or "the input"), catalogue)
    except OSError as error:
        raise UsageError(
            f"cannot read {log or '-'}: {error.strerror}. Give a file, or - for a pipe."
        ) from None
    door.admit(*found.code)
    report = TriageReport(
        diagnoses=found.findings, failure=found.failure, environment=found.environment
    )
    if not found.findings:
        report.next = ["reprogate diagnose -- COMMAND"]
        if found.failure and found.failure.raised_in:
            report.next.append("reprogate bisect --good OLD --bad NEW -- COMMAND")
    if data:
        inspection = confirmation.inspect_file(data, reading, report.diagnoses, catalogue)
        confirmation.confirm_with_data(report.diagnoses, catalogue, inspection, reading)
        door.rows = confirmation.rows_of([inspection])
    if python:
        confirmation.confirm_with_doctor(report.diagnoses, catalogue, python)
    report.diagnoses = confirmation.reranked(report.diagnoses)
    return report


def listed_requirements(report: TriageReport) -> str:
    """Return the packages that the log lists, as a requirements file."""
    if not (report.environment and report.environment.packages):
        raise UsageError("--freeze needs a pip list, pip freeze or collect_env in the log.")
    return pasted_environment.as_requirements(report.environment)
