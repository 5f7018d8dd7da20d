"""What ``triage`` reports."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from reprogate.messages.text import code_place
from reprogate.storage.report import Report

Facts = dict[str, str | int]
_USERS_NAMES = ("column",)  # a KeyError may hold any text


@dataclass
class Where:
    file: str
    line: int
    cell: int | None = None  # in a notebook

    def __str__(self) -> str:
        return code_place(self.file, self.line, self.cell)


@dataclass(kw_only=True)
class Confirmation:
    """What a data file or an environment says about a diagnosis."""

    status: Literal["confirmed", "ruled-out", "unknown"]
    message: str
    count: int = 0
    rows: list[int] = field(default_factory=list)


@dataclass(kw_only=True)
class Diagnosis:
    OWN: ClassVar = {"fault", "confidence", "fix"}
    OUTPUT: ClassVar = {"evidence"}

    fault: str
    confidence: Literal["likely", "possible"]
    evidence: list[str]
    lines: list[int]
    """The log's line for each piece of evidence. What was seen live has none."""
    facts: Facts
    cause: str
    fix: str
    next: list[str]
    confirmation: Confirmation | None = None
    where: Where | None = None

    @property
    def is_ruled_out(self) -> bool:
        return self.confirmation is not None and self.confirmation.status == "ruled-out"


@dataclass(kw_only=True)
class Failure:
    """The last error and its place, whether or not a fault explains it."""

    OWN: ClassVar = {"raised_in", "called_from"}
    OUTPUT: ClassVar = {"error"}

    error: str
    where: Where | None = None
    source_line: str = ""
    raised_in: str | None = None
    """The distribution whose code raised it."""
    called_from: str | None = None
    """The distribution that called that one."""


@dataclass(kw_only=True)
class Environment:
    python: str | None = None
    packages: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class TriageReport(Report):
    OWN: ClassVar[set[str]] = {"environment"}

    diagnoses: list[Diagnosis]
    failure: Failure | None = None
    environment: Environment | None = None
    next: list[str] = field(default_factory=list)
    """What to run when there is no diagnosis."""

    def names_of_software(self) -> Iterator[str]:
        """Yield the packages, libraries and versions that it knows of, which are public."""
        yield from self.environment.packages if self.environment else ()
        for diagnosis in self.diagnoses:
            yield from (str(v) for k, v in diagnosis.facts.items() if k not in _USERS_NAMES)
