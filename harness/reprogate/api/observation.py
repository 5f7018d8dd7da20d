"""Observing a program: adapters record events inside it, and detectors judge them outside it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from reprogate.api import events
from reprogate.api.findings import Finding
from reprogate.api.names import check_name
from reprogate.api.recording import Recording
from reprogate.api.stops import Fail, Skip, Unjudged, describe


class Recorder(Protocol):
    """What an adapter is given. An error in its callbacks stops it, and never the program."""

    def record(self, event: events.Event, stack: events.Stack | None = None) -> None:
        """Add an event to the recording, with the current stack unless one is given."""

    def stack(self) -> events.Stack:
        """Return the program's calls that led here."""

    def wrap(self, owner: object, name: str, before: Callable[..., Any]) -> Any:
        """Call ``before`` with the arguments of each call of a function or a method.

        If it returns a function, that is called with the result, or with ``None`` after an error.
        """

    def guard(self, callback: Callable[..., object]) -> Callable[..., None]:
        """Make a callback safe to register as one of the library's own hooks."""

    def pause_while(self, condition: Callable[[], bool]) -> None:
        """Call nothing of this adapter's while ``condition`` holds. Set it before ``wrap``."""

    def set_rank(self, rank: int) -> None:
        """Give this process its rank. The default is the variable ``RANK``."""


@dataclass(frozen=True)
class Adapter:
    """Records events in each Python process of the user's program that imports ``module``.

    ``attach`` gets that module and a recorder. It is called again in each forked child.
    """

    name: str
    module: str
    attach: Callable[[Any, Recorder], None]

    def __post_init__(self) -> None:
        check_name("adapter", self.name)


@dataclass(frozen=True)
class Detector:
    """Yields the findings of a recording, or raises ``Skip`` with the reason that it cannot tell.

    :param after: ``"success"`` to look for a silent fault, or ``"failure"`` to explain an error.
    :param order: findings are listed from the lowest. One that explains others comes first.
    """

    name: str
    detect: Callable[[Recording], Iterable[Finding]]
    after: Literal["success", "failure"] = "success"
    order: float = math.inf

    def __post_init__(self) -> None:
        check_name("detector", self.name)
        if self.after not in ("success", "failure"):
            raise ValueError(f"detector {self.name!r}: `after` is 'success' or 'failure'")


@dataclass
class Checked:
    """What came of one detector."""

    OWN: ClassVar[set[str]] = {"name", "status"}

    name: str
    status: Literal["passed", "found", "not-checked"]
    reason: str = ""


@dataclass
class Observation:
    """What the detectors made of a recording. It has one finding at most for each fault."""

    passes: int = 0  # backward passes, in all processes
    steps: int = 0
    findings: list[Finding] = field(default_factory=list)
    checks: list[Checked] = field(default_factory=list)
    stopped: str | None = None  # why an adapter did
    crashed: str | None = None  # how a detector did

    @classmethod
    def of(cls, recording: Recording, detectors: Iterable[Detector]) -> Observation:
        seen = cls()
        for event in recording.events(events.Backward, events.Step, events.AdapterStopped):
            if isinstance(event, events.AdapterStopped):
                seen.stopped = seen.stopped or event.reason
            elif isinstance(event, events.Backward):
                seen.passes += 1
            else:
                seen.steps += 1
        ending = "failure" if recording.stop else "success"
        for detector in sorted(detectors, key=lambda each: each.order):
            if detector.after == ending:
                seen.checks.append(seen._run(detector, recording))
        return seen

    def summary(self) -> str:
        """Say how much was watched.

        :raises Skip: if that was too little to judge.
        :raises Unjudged: if a detector crashed.
        """
        if self.crashed:
            raise Unjudged(self.crashed)
        if self.stopped:
            raise Skip(f"the observer could not follow this program: {self.stopped}")
        if not (self.passes or self.steps):
            raise Skip("no training in torch was seen, so there was nothing to watch")
        return f"watched {self.passes:,} backward passes, and saw no fault"

    def judge(self) -> str:
        """Raise the first error, with the others in its text, or return a line on what was seen."""
        errors = [each for each in self.findings if each.severity == "error"]
        if errors:
            details = ["; ".join(errors[0].evidence)]
            for each in errors[1:]:
                details.append(
                    "; ".join(each.evidence) + (f", at {each.where}" if each.where else "")
                )
            summary = "; ".join(each.message for each in errors)
            failure = Fail(summary, "; ".join(filter(None, details)), errors[0].fault)
            failure.line = errors[0].where
            raise failure
        remarks = [self.summary()]
        remarks += [f"{each.severity}: {each.message}" for each in self.findings]
        for check in self.checks:
            if check.status == "not-checked":
                remarks.append(f"{check.name} not checked: {check.reason}")
        return "; ".join(remarks)

    def _run(self, detector: Detector, recording: Recording) -> Checked:
        checked = Checked(detector.name, "passed")
        try:
            for finding in detector.detect(recording):
                checked.status, finding.check = "found", detector.name
                if not (finding.fault and any(finding.fault == f.fault for f in self.findings)):
                    self.findings.append(finding)
        except Skip as reason:
            if checked.status == "passed":
                return Checked(detector.name, "not-checked", str(reason))
        except Exception as error:
            self.crashed = f"the detector {detector.name} raised {describe(error)}"
            return Checked(detector.name, "not-checked", self.crashed)
        return checked
