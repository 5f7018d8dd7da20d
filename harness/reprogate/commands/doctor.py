"""What ``doctor`` reports."""

import platform
from dataclasses import dataclass
from typing import ClassVar

from reprogate import __version__
from reprogate.api.findings import Finding, Severity
from reprogate.doctor.surveying import CheckNotes
from reprogate.errors import GREEN, RED
from reprogate.project.report import SEVERITY_STYLES, Note, Report, Section, count_of, totals

_MARKS: dict[Severity, str] = {"error": "✗", "warning": "!", "info": "✓"}  # the worst first


@dataclass
class DoctorReport(Report):
    OWN: ClassVar = {"findings", "checks"}  # no program of the user's runs
    FINDING_FIELDS = ("check", "fault", "severity", "library", "message", "fix")
    HIDES_USER = True

    findings: list[Finding]
    checks: list[CheckNotes]

    def exit_status(self) -> int:
        return RED if count_of("error", self.findings) else GREEN

    def heading(self) -> str:
        return f"reprogate {__version__} doctor on {platform.platform()}"

    def conclusion(self) -> str:
        return totals(self.findings)

    def sections(self) -> list[Section]:
        sections = []
        for check in self.checks:
            findings = [finding for finding in self.findings if finding.check == check.name]
            parts: list[Note | Section] = [Note(note, "quiet") for note in check.notes]
            parts += [self.finding_section(each, fix_is_command=True) for each in findings]
            severities: list[Severity] = ["info", *(each.severity for each in findings)]
            worst = min(severities, key=list(_MARKS).index)
            if parts:
                title = f"[{_MARKS[worst]}] {check.name}"
                sections.append(Section(title, parts, SEVERITY_STYLES[worst]))
        return sections
