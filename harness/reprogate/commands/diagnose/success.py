"""The faults of a command that exited 0."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reprogate.api.findings import Finding, Where
from reprogate.api.stops import Skip
from reprogate.causes.engine import diagnose
from reprogate.causes.tracebacks import library_of
from reprogate.commands.diagnose.observed_run import Run
from reprogate.commands.diagnose.report import DiagnoseReport
from reprogate.errors import UsageError
from reprogate.project.plugins import Catalogue
from reprogate.runtime.final_error import final_error
from reprogate.runtime.places import StoppedAt, users_place
from reprogate.runtime.protocol import Place
from reprogate.runtime.redaction import redact
from reprogate.runtime.worker.watching import read_reports
from reprogate.text import one_line

# Of all that a log may show, only this spoils a run that went on to succeed.
_SURVIVED = ("cuda-library-missing", "silent-cpu-fallback")
_NAN = "non-finite-loss"


def silent_faults(run: Run, catalogue: Catalogue) -> DiagnoseReport:
    """Report the faults; and if the observer found none, how much it saw."""

    def diagnosis(id: str, evidence: str, place: Place | None = None) -> Finding:
        fault = catalogue.faults[id]
        return Finding(
            fault=id,
            message="",
            confidence="likely",
            evidence=[redact(evidence)],
            lines=[],
            facts={},
            cause=fault.cause,
            fix=fault.fix,
            next=list(fault.next),
            where=Where(file=place["file"], line=place["line"]) if place else None,
        )

    seen, found = read_reports(run.reports, _locate), []
    for each in seen.faults:
        place = each.__cause__.where if isinstance(each.__cause__, StoppedAt) else None
        evidence = f"{each.summary} ({each.detail.rpartition(', at ')[0] or each.detail})"
        found.append(diagnosis(str(each.fault), evidence, place))
    if run.ending.losses and all(each.fault != _NAN for each in found):
        found.insert(0, diagnosis(_NAN, "it printed a loss that is not finite"))
    with contextlib.suppress(UsageError):  # it may be empty, or binary
        log = io.BytesIO(run.log)
        logged = (each for each in diagnose(log, "", catalogue) if each.confidence == "likely")
        found += [replace(each, lines=[]) for each in logged if each.fault in _SURVIVED]
    report = DiagnoseReport(diagnoses=found, exit_code=0)
    try:
        report.watched = None if seen.faults else seen.judge()
    except Skip as reason:
        report.watched, report.observed = str(reason), False
        error = final_error(run.ending.output, "")
        if error and error.frames:
            report.watched += f"; it printed this error and went on: {one_line(error.message)}"
    return report


def _locate(frames: Sequence[Any]) -> Place | None:
    own = [(file, line) for file, line, _ in frames if not library_of(file)]
    return users_place(own, [Path.cwd()])
