"""What ``verify`` reports."""

from dataclasses import dataclass, field
from typing import ClassVar

from reprogate.api.findings import Finding
from reprogate.errors import GREEN, INCOMPLETE, RED
from reprogate.project.report import Grid, Note, Report, Section, count_of, totals

_HEADINGS = ("", "Name", "Type and shape", "A caller allocates")


@dataclass
class Tensor:
    name: str
    type: str
    shape: list[int | str]  # as it is declared; empty for a scalar
    allocate: str = ""  # for an output: what a caller's buffer must be, as runs showed

    def row(self, side: str) -> list[Note]:
        declared = f"{self.type}[{', '.join(map(str, self.shape))}]"
        return [Note(side), Note(self.name, "code"), Note(declared, "code"), Note(self.allocate)]


@dataclass
class Interface:
    """One ONNX file, as its caller sees it."""

    file: str
    about: str
    inputs: list[Tensor]
    outputs: list[Tensor]

    def section(self) -> Section:
        rows = [each.row("input") for each in self.inputs]
        rows += [each.row("output") for each in self.outputs]
        return Section(f"{self.file}: {self.about}", [Grid(_HEADINGS, rows)])


@dataclass
class VerifyReport(Report):
    # No program of the user's runs, and the probes name rows by their numbers.
    OWN: ClassVar = {"model", "summary", "findings", "files", "notes", "not_judged", "problems"}
    FINDING_FIELDS = ("fault", "severity", "message", "fix")
    HIDES_USER = True

    model: str
    exit_code: int = INCOMPLETE
    summary: str = ""
    findings: list[Finding] = field(default_factory=list)
    files: list[Interface] = field(default_factory=list)
    metrics: dict[str, float | None] = field(default_factory=dict)  # null unless it is finite
    notes: list[str] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)  # for lack of a flag, or in this model
    problems: list[str] = field(default_factory=list)  # what kept a probe from running

    def finish(self) -> None:
        """Drop what several probes said alike, and set the exit code."""
        for lines in (self.notes, self.not_judged, self.problems):
            lines[:] = dict.fromkeys(lines)
        self.findings.sort(key=lambda each: each.severity != "error")
        if count_of("error", self.findings):
            self.exit_code, word = RED, "red"
        elif self.problems:
            self.exit_code, word = INCOMPLETE, "incomplete"
        else:
            self.exit_code, word = GREEN, "green"
        self.summary = f"{word}: {totals(self.findings)}"

    def exit_status(self) -> int:
        return self.exit_code

    def heading(self) -> str:
        return f"reprogate verify: {self.summary}"

    def conclusion(self) -> str:
        return self.summary

    def sections(self) -> list[Section]:
        notes = [Note(f"note: {line}") for line in self.notes]
        notes += [Note(f"not judged: {line}", "quiet") for line in self.not_judged]
        notes += [Note(f"could not run: {line}", "warning") for line in self.problems]
        files = [file.section() for file in self.files]
        return [*files, *map(self.finding_section, self.findings), Section(parts=notes)]
