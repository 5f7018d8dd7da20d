"""Collecting the results of the checks into ``doctor``'s report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from reprogate.api.checks import Check, Survey
from reprogate.api.findings import Finding, Severity
from reprogate.doctor.run_check import run_check
from reprogate.project.report import Report


@dataclass
class ReportedFinding:
    check: str
    fault: str | None
    severity: Severity
    library: str | None
    message: str
    fix: str


@dataclass
class ReportedCheck:
    name: str
    notes: list[str]


@dataclass
class DoctorReport(Report):
    OWN: ClassVar = {"findings", "checks"}  # no program of the user's runs

    findings: list[ReportedFinding]
    checks: list[ReportedCheck]

    @property
    def errors(self) -> int:
        return sum(finding.severity == "error" for finding in self.findings)


def run_checks(survey: Survey, checks: Iterable[Check]) -> DoctorReport:
    found = ((check.name, run_check(check, survey)) for check in checks)
    return make_report(found, requires_cuda=survey.gpu is not None)


def make_report(
    checks: Iterable[tuple[str, Iterable[Finding | str]]], requires_cuda: bool
) -> DoctorReport:
    findings: dict[object, ReportedFinding] = {}
    ran = []
    for check, items in checks:
        notes = []
        for found in items:
            if isinstance(found, str):
                notes.append(found)
                continue
            blocked = found.blocks_cuda and requires_cuda
            fields = {name: getattr(found, name) for name in ("fault", "library", "message", "fix")}
            new = ReportedFinding(
                check=check, severity="error" if blocked else found.severity, **fields
            )
            old = findings.setdefault(found.library or found.message, new)  # one for each library
            if new.message not in old.message:
                old.message += f". Also: {new.message}"
                old.severity = "error" if "error" in (old.severity, new.severity) else old.severity
        ran.append(ReportedCheck(name=check, notes=list(dict.fromkeys(notes))))
    return DoctorReport(findings=list(findings.values()), checks=ran)
