"""The checklist as Markdown for a bug report, without the home folder or the user's name."""

from __future__ import annotations

import platform

from reprogate import __version__
from reprogate.doctor.checklist import DoctorReport
from reprogate.output.escaping import code, text
from reprogate.runtime.redaction import redact


def render(report: DoctorReport) -> str:
    lines = [f"## reprogate {__version__} doctor on {text(platform.platform())}", ""]
    for check in report.checks:
        findings = [finding for finding in report.findings if finding.check == check.name]
        lines += [f"- **{text(check.name)}**"] if findings or check.notes else []
        lines += [f"  - {text(_anonymous(note))}" for note in check.notes]
        for finding in findings:
            fault = f" {code(finding.fault)}" if finding.fault else ""
            lines.append(f"  - **{finding.severity}**{fault}: {text(_anonymous(finding.message))}")
            lines += [f"    - fix: {code(_anonymous(finding.fix))}"] if finding.fix else []
    return "\n".join(lines) + "\n"


def _anonymous(line: str) -> str:
    return redact(line, home=True, user=True)
