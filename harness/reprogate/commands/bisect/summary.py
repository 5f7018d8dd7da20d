"""What ``bisect`` reports."""

from dataclasses import dataclass
from typing import ClassVar

from packaging.version import Version
from pydantic import BaseModel

from reprogate.commands.bisect.probing import Side
from reprogate.output import markdown
from reprogate.project.documents import Document
from reprogate.project.report import Fact, Grid, Note, Report, Section
from reprogate.text import one_line


class Tried(BaseModel):
    OWN: ClassVar = {"version", "result"}

    version: str
    result: Side
    detail: str


class Mix(BaseModel):
    """A probe between two lock files, with these packages as in the bad one."""

    OWN: ClassVar = {"changed", "result"}

    changed: list[str]
    result: Side
    detail: str


class Boundary(Document):
    OWN: ClassVar = {
        *("package", "last_good", "first_bad", "between", "pin", "fault"),
        *("also_changed", "conflicts", "packages"),
    }

    package: str
    last_good: str | None
    first_bad: str | None
    """Either is null for a package that one of two lock files lacks."""
    probes: int
    reruns: int = 0
    """The further runs that confirmed the boundary."""
    between: list[str] = []
    pin: str | None
    failure: str
    fault: str | None
    also_changed: list[str] = []
    conflicts: list[str] = []
    tried: list[Tried] = []
    packages: list[str]
    mixes: list[Mix] = []


@dataclass
class BisectReport(Report):
    found: Boundary

    def to_json(self) -> str:
        return self.found.to_json()

    def heading(self) -> str:
        return f"{self.found.package} {_what_happened(self.found)}"

    def sections(self) -> list[Section]:
        found = self.found
        facts = [
            Fact("Last good", found.last_good or "not installed"),
            Fact("First bad", found.first_bad or "not installed"),
            Fact("Only together with the change of", ", ".join(found.packages[1:])),
            Fact("Fault", found.fault or "", "quote"),
            Fact("Not judged, so the change may be in any of", ", ".join(found.between)),
            Fact("Its dependencies differ too", ", ".join(found.also_changed)),
            *(Fact("Unmet requirement", conflict, "quote") for conflict in found.conflicts),
            Fact("It fails with", found.failure, "quote"),
        ]
        parts: list[Fact | Grid | Note] = [fact for fact in facts if fact.text]
        rows = []
        for tried in sorted(found.tried, key=lambda each: Version(each.version)):
            detail = "" if tried.result == "bad" else one_line(tried.detail)
            rows.append([Note(tried.version), Note(tried.result), Note(detail)])
        if rows:
            parts.append(Grid(("Release", "Result", "Detail"), rows))
        if found.pin:
            parts.append(Fact("Pin", found.pin, "command"))
        else:
            parts.append(Note(f"Leave out {found.package}."))
        return [Section(parts=parts)]

    def terminal_sections(self, is_pipe: bool) -> list[Section]:
        """A terminal gets the Markdown too, to paste into an issue or a pull request."""
        return [Section(parts=[Note("\n" + markdown.render(self).rstrip())])]


def _what_happened(found: Boundary) -> str:
    if not (found.last_good and found.first_bad):
        return "was removed" if found.last_good else "was added"
    if not found.tried:
        return "comes from another build or source"
    before, after = sorted((found.last_good, found.first_bad), key=Version)
    change = "was fixed" if after == found.last_good else "broke"
    return f"{change} after {before}, by {after}" if found.between else f"{change} in {after}"
