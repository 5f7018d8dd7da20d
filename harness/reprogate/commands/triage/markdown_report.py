"""A diagnosis in words: for the terminal, and as a reply to paste into an issue."""

import json
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from reprogate.api.findings import Finding
from reprogate.causes.report import Environment, TriageReport
from reprogate.output.escaping import code, text
from reprogate.text import counted

UNKNOWN = (
    "No known fault fits this log. If it is only the end of the output, try the whole of it: the "
    "cause is often above the error."
)
COMMANDS = ("next", "pins", "forward")  # the labels of what is meant to be copied


class Section(NamedTuple):
    """A heading for the terminal, one for Markdown, and ``(label, text)`` pairs."""

    title: str
    heading: str
    facts: list[tuple[str, str]]


def sections(report: TriageReport, unknown: str = UNKNOWN) -> Iterator[Section]:
    for rank, each in enumerate(report.diagnoses, 1):
        source = report.failure.source_line if report.failure else ""
        yield Section(
            f"{rank}. {each.fault} ({each.confidence})",
            f"### {each.confidence.capitalize()}: {code(str(each.fault))}",
            list(_facts(each, source)),
        )
    if not report.diagnoses:
        steps = [("next", step) for step in report.next]
        yield Section(f"unknown. {unknown}", unknown, [*_failure(report), *steps])


def render(parts: Iterable[Section]) -> str:
    blocks = []
    for part in parts:
        quoted = ("log", "seen", "error", "where", *COMMANDS)
        items = [f"- {k}: {code(fact) if k in quoted else text(fact)}" for k, fact in part.facts]
        blocks += [part.heading, "\n".join(items)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _facts(diagnosis: Finding, source: str) -> Iterator[tuple[str, str]]:
    for evidence, line in zip_longest(diagnosis.evidence, diagnosis.lines):
        yield ("log", f"line {line}: {evidence}") if line else ("seen", evidence)
    if diagnosis.where:
        yield "where", f"{diagnosis.where}: {source}".removesuffix(": ")
    if diagnosis.facts:
        yield "facts", ", ".join(f"{name} {value}" for name, value in diagnosis.facts.items())
    yield "cause", diagnosis.cause
    if diagnosis.confirmation:
        yield "checked", f"{diagnosis.confirmation.status}: {diagnosis.confirmation.message}"
    yield "fix", diagnosis.fix
    yield from (("next", step) for step in diagnosis.next if step != diagnosis.fix)


def _failure(report: TriageReport) -> Iterator[tuple[str, str]]:
    failure, versions = report.failure, report.environment.packages if report.environment else {}
    if failure is None:
        return
    yield "error", failure.error
    if failure.where:
        yield "where", f"{failure.where}: {failure.source_line}".removesuffix(": ")
    packages = filter(None, (failure.raised_in, failure.called_from))
    if named := [f"{name} {versions.get(name, '')}".strip() for name in packages]:
        yield "raised", "in " + ", called from ".join(named)


def describe_environment(environment: Environment, file: Path | None) -> Section:
    """Say what was pasted, and how to rebuild it from ``file`` if that was written."""
    minor = ".".join((environment.python or "").split(".")[:2])
    title = f"The log lists {counted(len(environment.packages), 'package')}"
    title += f" on Python {environment.python}." if minor else "."
    if file is None:
        return Section(f"{title} --freeze FILE writes them out, to rebuild them.", title, [])
    table = ["[envs.reporter]", f"requirements = {json.dumps(str(file))}", "keep_pins = true"]
    table += [f'python = "{minor}"'] * bool(minor)
    facts = [("config", "\n".join(table)), ("next", "reprogate run --env reporter")]
    return Section(f"{title} Read {file} before you install it.", title, facts)
