"""What ``diagnose`` reports."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from reprogate.causes.report import TriageReport

Result = Literal["passes", "same-failure", "other-failure", "not-installed", "unfinished"]


@dataclass(kw_only=True)
class DataFile:
    """A file that the command opened, and ``check``'s errors in it."""

    file: str
    read_as: str
    errors: list[str] = field(default_factory=list)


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


@dataclass(kw_only=True)
class DiagnoseReport(TriageReport):
    OWN: ClassVar[set[str]] = {*TriageReport.OWN, "remedy", "forward"}

    exit_code: int
    """The command's own. For a signal it is 128 plus the signal's number, as in a shell."""
    watched: str | None = None
    """After a success: what the observer saw of training."""
    observed: bool = True
    """False after a success in which no training was seen, so that nothing could be judged."""
    data: list[DataFile] = field(default_factory=list)
    remedy: Remedy | None = None
    forward: Remedy | None = None
    """Pins that work too, by moving the caller up to the package as it is installed."""
    tried: list[Attempt] = field(default_factory=list)
    search: str | None = None
    """Why ``--try-fixes`` ended without a remedy, or before its end."""
