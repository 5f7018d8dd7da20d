"""The checklist as Markdown for a bug report, without the home folder or the user's name."""

from __future__ import annotations

import getpass
import os
import platform
import re

from reprogate import __version__
from reprogate.doctor.checklist import DoctorReport
from reprogate.messages.markdown import code, text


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
    home = os.path.expanduser("~").rstrip(os.sep)
    line = re.sub(rf"{re.escape(home)}(?![\w.-])", "~", line) if home else line
    line = re.sub(r"(?<=/home/)[^/\s]+|(?<=[/\\]Users[/\\])[^/\\]+", "USER", line)
    try:
        return re.sub(
            rf"(?<![A-Za-z0-9]){re.escape(getpass.getuser())}(?![A-Za-z0-9])", "USER", line
        )
    except (OSError, KeyError):  # a container's user may have no name
        return line
