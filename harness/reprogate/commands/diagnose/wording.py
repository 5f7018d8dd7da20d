"""The report of ``diagnose`` in words."""

import shlex
from collections.abc import Iterator

from reprogate.commands.diagnose.report import Attempt, DiagnoseReport
from reprogate.commands.triage import markdown_report
from reprogate.commands.triage.markdown_report import Section


def sections(report: DiagnoseReport) -> Iterator[Section]:
    ended = f"The command exited with {report.exit_code}."
    if not (report.exit_code or report.diagnoses):
        ended += " No fault was found." if report.observed else " Its training could not be judged."
    yield Section(ended, ended, [("watched", report.watched)] if report.watched else [])
    if report.exit_code or report.diagnoses:
        yield from markdown_report.sections(report, "No known fault fits.")
    if report.data:
        facts = []
        for each in report.data:
            facts += [
                ("file", f"{each.file}: {each.read_as}"),
                *(("finding", e) for e in each.errors),
            ]
        yield Section("Data", "### Data", facts)
    if report.remedy or report.search:
        title = "Seen to pass" if report.remedy else "No remedy was found"
        yield Section(title, f"### {title}", list(_search(report)))


def describe(attempt: Attempt) -> str:
    pins = " ".join(attempt.pins) or "nothing changed"
    return f"{attempt.result:<15}{pins}  {attempt.detail}".rstrip()


def _search(report: DiagnoseReport) -> Iterator[tuple[str, str]]:
    for label, remedy in (("pins", report.remedy), ("forward", report.forward)):
        if remedy:
            yield label, shlex.join(["pip", "install", *remedy.pins])
            yield from (
                ("but", t.detail) for t in report.tried if t.pins == remedy.pins and t.detail
            )
    if report.search:
        yield "search", report.search
    if not report.remedy:
        yield from (("tried", " ".join(describe(each).split())) for each in report.tried)
