"""What ``diagnose`` reports."""

import shlex
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from reprogate.api.observation import Checked
from reprogate.commands.confirmation import CheckedFile
from reprogate.commands.triage import TriageReport
from reprogate.errors import GREEN, INCOMPLETE, RED
from reprogate.project.report import Fact, Section

Result = Literal["passes", "same-failure", "other-failure", "not-installed", "unfinished"]


@dataclass(kw_only=True)
class Remedy:
    pins: list[str]
    verified: bool = True


@dataclass(kw_only=True)
class Attempt:
    OWN: ClassVar = {"pins", "result"}
    OUTPUT: ClassVar = {"detail"}

    pins: list[str]
    result: Result
    detail: str = ""

    def __str__(self) -> str:
        pins = " ".join(self.pins) or "nothing changed"
        return f"{self.result:<15}{pins}  {self.detail}".rstrip()


@dataclass(kw_only=True)
class DiagnoseReport(TriageReport):
    OWN: ClassVar[set[str]] = {*TriageReport.OWN, "remedy", "forward"}

    exit_code: int
    """The command's own. For a signal it is 128 plus the signal's number, as in a shell."""
    watched: str | None = None
    """After a success: what the observer saw of training."""
    observed: bool = True
    """False after a success in which no training was seen, so that nothing could be judged."""
    checks: list[Checked] = field(default_factory=list)
    """After a success: what came of each detector."""
    data: list[CheckedFile] = field(default_factory=list)
    remedy: Remedy | None = None
    forward: Remedy | None = None
    """Pins that work too, by moving the caller up to the package as it is installed."""
    tried: list[Attempt] = field(default_factory=list)
    search: str | None = None
    """Why ``--try-fixes`` ended without a remedy, or before its end."""

    def exit_status(self) -> int:
        if self.exit_code or any(each.severity == "error" for each in self.diagnoses):
            return RED
        return GREEN if self.observed else INCOMPLETE

    def sections(self) -> list[Section]:
        status = self.exit_status()
        ending = {
            RED: "",
            GREEN: " No fault was found.",
            INCOMPLETE: " Its training could not be judged.",
        }
        watched = [Fact("watched", self.watched)] if self.watched else []
        for check in self.checks if self.observed else ():
            if check.status == "not-checked":
                watched.append(Fact("skipped", f"{check.name}: {check.reason}"))
        sections = [Section(f"The command exited with {self.exit_code}.{ending[status]}", watched)]
        if status == RED or self.diagnoses:
            sections += self.diagnosis_sections("No known fault fits.")
        if self.data:
            sections.append(Section("Data", self._data_facts()))
        if self.remedy or self.search:
            title = "Seen to pass" if self.remedy else "No remedy was found"
            sections.append(Section(title, self._search_facts()))
        return sections

    def _data_facts(self) -> list[Fact]:
        facts = []
        for each in self.data:
            facts.append(Fact("file", f"{each.file}: {each.read_as}"))
            facts += [Fact("finding", error) for error in each.errors]
        return facts

    def _search_facts(self) -> list[Fact]:
        facts = []
        for label, remedy in (("pins", self.remedy), ("forward", self.forward)):
            if remedy:
                facts.append(Fact(label, shlex.join(["pip", "install", *remedy.pins]), "command"))
                facts += [
                    Fact("but", t.detail) for t in self.tried if t.pins == remedy.pins and t.detail
                ]
        if self.search:
            facts.append(Fact("search", self.search))
        if not self.remedy:
            facts += [Fact("tried", " ".join(str(each).split())) for each in self.tried]
        return facts
