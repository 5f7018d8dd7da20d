"""A diagnosis as a reply to paste into an issue."""

from collections.abc import Iterator

from reprogate.messages.markdown import code, text
from reprogate.triage.diagnosis import Diagnosis, TriageReport

UNKNOWN = (
    "No known fault fits this log. If it is only the end of the output, try the whole of it: the "
    "cause is often above the error."
)


def facts(diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    """Yield the ``(label, text)`` pairs that describe a diagnosis."""
    for line, evidence in zip(diagnosis.lines, diagnosis.evidence, strict=True):
        yield "log", f"line {line}: {evidence}"
    if diagnosis.facts:
        yield "facts", ", ".join(f"{name} {value}" for name, value in diagnosis.facts.items())
    yield "cause", diagnosis.cause
    if diagnosis.confirmation:
        yield "checked", f"{diagnosis.confirmation.status}: {diagnosis.confirmation.message}"
    yield "fix", diagnosis.fix
    yield from (("next", step) for step in diagnosis.next if step != diagnosis.fix)


def render(report: TriageReport) -> str:
    blocks = []
    for diagnosis in report.diagnoses:
        blocks.append(f"### {diagnosis.confidence.capitalize()}: {code(diagnosis.fault)}")
        items = [
            f"- {label}: {code(fact) if label in ('log', 'next') else text(fact)}"
            for label, fact in facts(diagnosis)
        ]
        blocks.append("\n".join(items))
    return "\n\n".join(blocks or [UNKNOWN]) + "\n"
