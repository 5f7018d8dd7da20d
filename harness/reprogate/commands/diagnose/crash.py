"""Explaining a failed command: its log is triaged, with what its live process knew."""

import contextlib
import functools
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reprogate.api.checks import Survey
from reprogate.api.findings import Finding, Where
from reprogate.causes import libraries
from reprogate.causes.engine import triage
from reprogate.causes.missing_names import CHANGED
from reprogate.causes.report import Environment, Failure, TriageReport
from reprogate.causes.structure import Setting
from reprogate.causes.tracebacks import PYTHON, Call, Traceback, library_of
from reprogate.commands.diagnose.observed_run import Notes, Run
from reprogate.doctor.surveying import survey_python
from reprogate.envs.site_packages import declared_requirements, recorded_files
from reprogate.errors import UsageError
from reprogate.project.plugins import Catalogue
from reprogate.runtime.places import users_place
from reprogate.runtime.redaction import redact
from reprogate.text import one_line


def survey_of(run: Run) -> Survey | None:
    """Survey the interpreter that the command ran, if it ran one."""
    pythons = [each["python"] for each in (run.main, *run.processes) if each.get("python")]
    with contextlib.suppress(UsageError):
        return survey_python(Path(pythons[0]), None) if pythons else None
    return None


def explain_crash(run: Run, survey: Survey | None, catalogue: Catalogue) -> TriageReport:
    assert run.ending.stop
    chain = _chain(run.main)
    setting = _setting(survey, run.main) if survey else Setting()
    final = "\n".join(map(_as_text, chain)) or str(run.ending.stop)
    report = triage(io.BytesIO(final.encode(errors="replace")), "", catalogue, setting, chain)
    with contextlib.suppress(UsageError):  # it may be empty, or binary
        whole = triage(io.BytesIO(run.log), "", catalogue, setting, chain)
        report.diagnoses = _merged(report.diagnoses, whole.diagnoses, bool(chain), catalogue)
        report.failure = report.failure if chain else whole.failure
    summary = Failure(error=one_line(redact(str(run.ending.stop)), 600))
    failure = report.failure or summary
    if not chain and run.ending.stop.kind == "signal":
        failure = summary
    _place(failure, run, chain)
    if survey and (shadow := _shadow(run.main, survey, catalogue)):
        report.diagnoses = [shadow]
    for diagnosis in report.diagnoses:
        diagnosis.where, diagnosis.lines = failure.where, []
        if survey:
            _add_requirement(diagnosis, failure, survey)
    report.failure, report.environment = failure, None
    if survey:
        versions = {name: each for name, each in survey.packages.items() if name != "python"}
        report.environment = Environment(python=survey.packages["python"], packages=versions)
    return report


def requirements_on(package: str, caller: str, survey: Survey) -> list[Requirement]:
    """List what one distribution declares about another, under any extra."""
    found = []
    for text in declared_requirements(survey.paths).get(caller, ()):
        with contextlib.suppress(ValueError):
            if canonicalize_name((need := Requirement(text)).name) == package:
                found.append(need)
    return found


def _chain(notes: Notes) -> list[Traceback]:
    def call(file: str, line: int | None, function: str, source: str | None) -> Call:
        return Call(file, line, function, source or "", library_of(file))

    errors = notes.get("chain", ())
    return [Traceback(each["error"], [call(*frame) for frame in each["calls"]]) for each in errors]


def _as_text(traceback: Traceback) -> str:
    def code(call: Call) -> str:
        """A message that the user's line merely holds was not raised."""
        return (
            call.source if call.library else re.sub(r"""(["'])[^"']* [^"']*\1""", "''", call.source)
        )

    frames = [
        f'  File "{c.file}", line {c.line}, in {c.function}\n    {code(c)}' for c in traceback.calls
    ]
    return "\n".join(["Traceback (most recent call last):", *frames, traceback.error])


def _setting(survey: Survey, notes: Notes) -> Setting:
    @functools.cache
    def distribution(module: str) -> str:
        top, usual = module.partition(".")[0], libraries.distribution(module)
        if usual in survey.packages or top == PYTHON:
            return usual
        installed = (each for path in survey.paths for each in path.glob("*.dist-info"))
        files = {f"{top}/__init__.py", f"{top}.py"}
        owner = next((each for each in installed if files & {*recorded_files(each)}), None)
        return canonicalize_name(owner.name.partition("-")[0]) if owner else usual

    homes = {name: library_of(file) for name, file in notes.get("homes", {}).items()}
    return Setting(survey.packages, distribution, homes)


def _merged(
    final: list[Finding], whole: list[Finding], is_live: bool, catalogue: Catalogue
) -> list[Finding]:
    """Put first what explains the error that ended the program. It went on after all the rest."""
    explains = {each.fault for each in final}
    final = [each for each in final if each.fault not in {other.fault for other in whole}]
    if not is_live or any(catalogue.faults[str(fault)].symptom for fault in explains):
        return [*whole, *final]
    earlier = [each for each in whole if each.fault not in explains]
    for each in earlier:
        each.confidence = "possible"
        each.cause = f"This was printed before the error, and may not be its cause. {each.cause}"
    return [*(each for each in whole if each.fault in explains), *final, *earlier]


def _shadow(notes: Notes, survey: Survey, catalogue: Catalogue) -> Finding | None:
    """Find a module of the user's that the error names, in the place of an installed one."""
    error, fault = (
        notes.get("chain", [{}])[-1].get("error", ""),
        catalogue.faults["module-shadowed"],
    )
    for name, file in notes.get("homes", {}).items():
        path, named = Path(file), re.search(rf"(?:module|from|named|;) '{name}['.]", error)
        is_module = (path.parent.name if path.stem == "__init__" else path.stem) == name
        installed = survey.find(f"{name}/__init__.py") or survey.find(f"{name}.py")
        if (
            named
            and is_module
            and not library_of(file)
            and installed
            and library_of(str(installed))
        ):
            return Finding(
                fault=fault.id,
                message="",
                confidence="likely",
                evidence=[one_line(redact(error), 600), f"{name} was imported from {file}"],
                lines=[],
                facts={"module": name},
                cause=fault.cause,
                fix=f"Rename {os.path.relpath(path.parent if path.stem == '__init__' else path)}.",
                next=[],
            )
    return None


def _place(failure: Failure, run: Run, chain: Sequence[Traceback]) -> None:
    """Find the user's line on this disk, where the log alone could only guess."""
    frames = [(call.file, call.line or 0) for each in chain[-1:] for call in each.calls]
    # A DataLoader's worker, or a cell of a notebook, shows only in what was printed.
    frames = [*(run.ending.frames or frames)]
    place = users_place([each for each in frames if not library_of(each[0])], [Path.cwd()])
    if place:
        failure.where = Where(file=place["file"], line=place["line"], cell=place["cell"])
        failure.source_line = redact(place["source"])
    inner = next(
        filter(lambda name: name != PYTHON, (library_of(f) for f, _ in frames[::-1])), None
    )
    if inner and not chain and not failure.raised_in:
        failure.raised_in = libraries.distribution(inner)


def _add_requirement(diagnosis: Finding, failure: Failure, survey: Survey) -> None:
    """For trouble with a package, add its caller, and what the caller says that it requires."""
    facts, package = diagnosis.facts, diagnosis.facts.get("package")
    others = (each for each in (failure.raised_in, failure.called_from) if each != package)
    caller = facts.get("caller") or (diagnosis.fault != CHANGED and next(others, None))
    if package and caller:
        declared = requirements_on(str(package), str(caller), survey)[-1:]
        added = {"caller": caller, "caller_version": survey.packages.get(str(caller))}
        added["caller_requires"] = f"{package}{declared[0].specifier}" if declared else None
        facts |= {name: value for name, value in added.items() if value}
