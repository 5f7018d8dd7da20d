"""What ``verify`` found, as JSON and as Markdown."""

from __future__ import annotations

from typing import ClassVar

from pydantic import BaseModel

from reprogate.api.findings import Severity
from reprogate.errors import GREEN, INCOMPLETE, RED
from reprogate.output.escaping import code, text
from reprogate.project.documents import Document
from reprogate.runtime.redaction import redact
from reprogate.text import counted


class ModelFinding(BaseModel):
    fault: str | None
    severity: Severity
    message: str
    fix: str


class Tensor(BaseModel):
    name: str
    type: str
    shape: list[int | str]  # as it is declared; empty for a scalar
    allocate: str = ""  # for an output: what a caller's buffer must be, as runs showed

    def __str__(self) -> str:
        return f"{self.type}[{', '.join(map(str, self.shape))}]"


class Interface(BaseModel):
    """One ONNX file, as its caller sees it."""

    file: str
    about: str
    inputs: list[Tensor]
    outputs: list[Tensor]

    def rows(self) -> list[tuple[str, str, str, str]]:
        sides = (("input", self.inputs), ("output", self.outputs))
        return [(side, t.name, str(t), t.allocate) for side, tensors in sides for t in tensors]


class VerifyReport(Document):
    # No program of the user's runs, and the probes name rows by their numbers.
    OWN: ClassVar = {"model", "summary", "findings", "files", "notes", "not_judged", "problems"}

    model: str
    exit_code: int = INCOMPLETE
    summary: str = ""
    findings: list[ModelFinding] = []
    files: list[Interface] = []
    metrics: dict[str, int | float] = {}
    notes: list[str] = []
    not_judged: list[str] = []  # what the flags or the model left no way to judge
    problems: list[str] = []  # what kept a probe from running

    def conclude(self) -> None:
        """Drop what several probes said alike, and set the exit code."""
        for lines in (self.notes, self.not_judged, self.problems):
            lines[:] = dict.fromkeys(lines)
        self.findings.sort(key=lambda each: each.severity != "error")
        errors = sum(each.severity == "error" for each in self.findings)
        self.exit_code = RED if errors else INCOMPLETE if self.problems else GREEN
        word = {RED: "red", INCOMPLETE: "incomplete", GREEN: "green"}[self.exit_code]
        warnings = counted(len(self.findings) - errors, "warning")
        self.summary = f"{word}: {counted(errors, 'error')}, {warnings}"

    def to_markdown(self) -> str:
        def plain(line: str) -> str:
            return text(redact(line, home=True, user=True))

        lines = [f"## reprogate verify: {self.summary}", ""]
        for each in self.findings:
            fault = f" {code(each.fault)}" if each.fault else ""
            lines += [f"- **{each.severity}**{fault}: {plain(each.message)}"]
            lines += [f"  - fix: {plain(each.fix)}"] if each.fix else []
        lines += [f"- **could not run**: {plain(line)}" for line in self.problems]
        lines += [f"- not judged: {plain(line)}" for line in self.not_judged]
        lines += [f"- {plain(line)}" for line in self.notes]
        for file in self.files:
            lines += ["", f"{code(file.file)}: {text(file.about)}", ""]
            lines += ["| | Name | Type and shape | A caller allocates |", "|---|---|---|---|"]
            lines += [f"| {a} | {code(b)} | {code(c)} | {text(d)} |" for a, b, c, d in file.rows()]
        return "\n".join(lines) + "\n"
