"""``diagnose`` from start to end."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reprogate.api.checks import Survey
from reprogate.api.findings import Finding
from reprogate.commands.diagnose.crash import explain_crash, survey_of
from reprogate.commands.diagnose.data_files import DataFiles
from reprogate.commands.diagnose.model_facts import sharpen
from reprogate.commands.diagnose.observed_run import Run, observed
from reprogate.commands.diagnose.report import Attempt, DiagnoseReport
from reprogate.commands.diagnose.success import silent_faults
from reprogate.commands.triage.confirmation import confirm_with_doctor, reranked
from reprogate.data.options import ReadOptions
from reprogate.output.privacy.door import Door
from reprogate.project.plugins import Catalogue
from reprogate.runtime.launch import Sink
from reprogate.runtime.redaction import redact

_TRY_FIXES = "reprogate diagnose --try-fixes -- COMMAND"
_BISECT = "reprogate bisect --good OLD --bad NEW -- COMMAND"


@dataclass(frozen=True)
class Question:
    words: Sequence[str]
    data: Path | None
    reading: ReadOptions
    budget: float | None  # seconds in which to try fixes, if that is wanted
    writable: Sequence[str] = ()  # what the command may really change while they are tried


def diagnose(
    question: Question,
    catalogue: Catalogue,
    door: Door,
    sinks: tuple[Sink, Sink],
    tell: Callable[[Attempt], None],
) -> DiagnoseReport:
    """Run the command, passing its streams to ``sinks``. ``tell`` gets each fix that is tried.

    ``door`` is told of the code that ran, and of the rows that it read.
    """
    with observed(question.words, os.environ, sinks) as run:
        survey = survey_of(run) if run.ending.stop else None
        report = _first_look(run, survey, catalogue)
    files = DataFiles(run.opened, question.data, question.reading, report.diagnoses)
    if run.ending.stop:
        report.diagnoses = sharpen(report.diagnoses, run.main, files.classes, catalogue.faults)
    files.confirm(report.diagnoses, catalogue)
    if survey and survey.python:
        _ask_doctor(report.diagnoses, catalogue, survey.python)
    report.diagnoses, report.data = reranked(report.diagnoses), files.describe()
    door.rows = files.rows() if report.failure or report.diagnoses else None
    door.admit_command(run.words)
    door.admit_files([*run.code, *catalogue.plugin_files()])
    if question.budget is not None and run.ending.stop:
        from reprogate.commands.diagnose.remedies import try_fixes

        try_fixes(report, run, survey, catalogue, question.budget, question.writable, tell)
    _spell_out_steps(report, question)
    return report


def _first_look(run: Run, survey: Survey | None, catalogue: Catalogue) -> DiagnoseReport:
    if run.ending.stop:
        report = DiagnoseReport(
            **vars(explain_crash(run, survey, catalogue)), exit_code=run.exit_code
        )
        in_library = report.failure and report.failure.raised_in and survey
        report.next = [] if report.diagnoses else [*[_TRY_FIXES] * bool(in_library), _BISECT]
        return report
    return silent_faults(run, catalogue)


def _ask_doctor(diagnoses: list[Finding], catalogue: Catalogue, python: Path) -> None:
    pointing = [each for each in diagnoses if catalogue.faults[str(each.fault)].doctor_faults]
    if pointing:
        confirm_with_doctor(pointing, catalogue, python)
    doctor = shlex.join(["reprogate", "doctor", "--python", str(python)])
    for each in diagnoses:
        each.next = [step.replace("reprogate doctor", doctor) for step in each.next]
        if each in pointing and each.confirmation and each.confirmation.status == "unknown":
            each.confirmation = None  # nobody asked for it, and it adds nothing


def _spell_out_steps(report: DiagnoseReport, question: Question) -> None:
    """Put the user's command into each next step, and drop those that have just been taken."""
    command = redact(shlex.join(question.words))
    done = ["reprogate diagnose -- COMMAND", *[_TRY_FIXES] * (question.budget is not None)]

    def spelt(steps: list[str]) -> list[str]:
        return [re.sub("COMMAND$", lambda _: command, step) for step in steps if step not in done]

    report.next = spelt(report.next)
    for diagnosis in report.diagnoses:
        diagnosis.next = spelt(diagnosis.next)
