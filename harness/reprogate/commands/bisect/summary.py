"""What ``bisect`` reports."""

from dataclasses import dataclass, field
from typing import ClassVar

from packaging.version import Version

from reprogate.api.stages import Difference
from reprogate.commands.bisect.probing import Side
from reprogate.output import markdown
from reprogate.project.report import Fact, Grid, Note, Report, Section
from reprogate.text import one_line


@dataclass
class Tried:
    OWN: ClassVar = {"version", "result"}

    version: str
    result: Side
    detail: str


@dataclass
class Mix:
    """A probe between two lock files, with these packages as in the bad one."""

    OWN: ClassVar = {"changed", "result"}

    changed: list[str]
    result: Side
    detail: str


@dataclass(kw_only=True)
class Boundary(Report):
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
    between: list[str] = field(default_factory=list)
    pin: str | None
    failure: str
    fault: str | None
    first_difference: Difference | None = None
    also_changed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    tried: list[Tried] = field(default_factory=list)
    packages: list[str]
    mixes: list[Mix] = field(default_factory=list)

    def heading(self) -> str:
        return f"{self.package} {self._what_happened()}"

    def sections(self) -> list[Section]:
        facts = [
            Fact("Last good", self.last_good or "not installed"),
            Fact("First bad", self.first_bad or "not installed"),
            Fact("Only together with the change of", ", ".join(self.packages[1:])),
            Fact("Fault", self.fault or "", "quote"),
            Fact("Not judged, so the change may be in any of", ", ".join(self.between)),
            Fact("Its dependencies differ too", ", ".join(self.also_changed)),
            *(Fact("Unmet requirement", conflict, "quote") for conflict in self.conflicts),
            Fact("It fails with", self.failure, "quote"),
            Fact("First difference", str(self.first_difference or "")),
        ]
        parts: list[Fact | Grid | Note] = [fact for fact in facts if fact.text]
        rows = []
        for tried in sorted(self.tried, key=lambda each: Version(each.version)):
            detail = "" if tried.result == "bad" else one_line(tried.detail)
            rows.append([Note(tried.version), Note(tried.result), Note(detail)])
        if rows:
            parts.append(Grid(("Release", "Result", "Detail"), rows))
        if self.pin:
            parts.append(Fact("Pin", self.pin, "command"))
        else:
            parts.append(Note(f"Leave out {self.package}."))
        return [Section(parts=parts)]

    def terminal_sections(self, is_pipe: bool) -> list[Section]:
        """A terminal gets the Markdown too, to paste into an issue or a pull request."""
        return [Section(parts=[Note("\n" + markdown.render(self).rstrip())])]

    def _what_happened(self) -> str:
        if not (self.last_good and self.first_bad):
            return "was removed" if self.last_good else "was added"
        if not self.tried:
            return "comes from another build or source"
        before, after = sorted((self.last_good, self.first_bad), key=Version)
        change = "was fixed" if after == self.last_good else "broke"
        return f"{change} after {before}, by {after}" if self.between else f"{change} in {after}"
