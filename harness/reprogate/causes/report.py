"""What ``triage`` reports."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from reprogate.api.findings import Finding, Where
from reprogate.project.report import Report

Facts = dict[str, str | int]
_USERS_NAMES = ("column",)  # a KeyError may hold any text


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
    FINDING_FIELDS = (
        *("fault", "severity", "confidence", "evidence", "lines", "facts", "cause", "fix", "next"),
        *("confirmation", "where"),
    )

    diagnoses: list[Finding]
    failure: Failure | None = None
    environment: Environment | None = None
    next: list[str] = field(default_factory=list)
    """What to run when there is no diagnosis."""

    def names_of_software(self) -> Iterator[str]:
        """Yield the packages, libraries and versions that it knows of, which are public."""
        yield from self.environment.packages if self.environment else ()
        for diagnosis in self.diagnoses:
            yield from (str(v) for k, v in diagnosis.facts.items() if k not in _USERS_NAMES)
