"""Probes: running each once, judging it against the two ends, and choosing the next."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NoReturn

from pydantic import BaseModel

from reprogate.api.checks import Survey
from reprogate.causes.signature import FailureKey
from reprogate.commands.bisect.subjects import Seen, Subject
from reprogate.envs.indexes import Indexes
from reprogate.envs.layers import Change, layer
from reprogate.errors import Unavailable, UsageError
from reprogate.project.journal import Journal
from reprogate.project.stored.predictions import changed_predictions
from reprogate.runtime.redaction import redact
from reprogate.text import one_line

Side = Literal["good", "bad", "unusable"]
# A command that fails by chance repeats both sides of a boundary at most once in 64 times.
_RERUNS = 3


class Probe(BaseModel):
    """What trying one release, or one set of them, showed."""

    seen: dict[str, Seen] = {}  # by cell, or under one key for a command
    not_installed: str | None = None  # the reason, if it could not be
    # The rest is as in its Layer.
    packages: dict[str, str] = {}
    requires: dict[str, list[str]] = {}
    conflicts: list[str] = []
    objections: list[str] = []

    def usable_as(self, end: str) -> "Probe":
        """Refuse an end, such as ``--good 1.0``, on which nothing can be tested."""
        if self.not_installed:
            raise UsageError(f"{end} cannot be installed: {self.not_installed}")
        if not any(seen.outcome in ("pass", "fail") for seen in self.seen.values()):
            reason = next(iter(self.seen.values())).message
            raise UsageError(f"nothing can be tested on {end}: {one_line(reason, 600)}")
        return self


class Ends:
    """The two ends of a search. ``watched`` has the bad end's failure of each cell that changes."""

    def __init__(self, good: Probe, bad: Probe, good_name: str, bad_name: str) -> None:
        self.good = good
        self.watched = {
            cell: seen
            for cell, seen in self._seen(bad).items()
            if seen.failure and seen.fits_match is not False
            if cell in good.seen and good.seen[cell].outcome == "pass"
        }
        if not self.watched:
            _refuse(good.seen, bad.seen, f"--good {good_name}", f"--bad {bad_name}")

    def failure(self, probe: Probe) -> Seen | None:
        """Return the first cell that fails in this probe as it does at the bad end."""
        seen = self._seen(probe)
        for cell, bad in self.watched.items():
            if cell in seen and seen[cell].fails_like(bad):
                return seen[cell]
        return None

    def judge(self, probe: Probe) -> tuple[Side, str]:
        """Call a probe good, bad or unusable, and say why."""
        if probe.not_installed:
            return "unusable", f"cannot be installed: {probe.not_installed}"
        if failure := self.failure(probe):
            return "bad", failure.message
        for cell in self.watched:
            seen = probe.seen.get(cell) or Seen(outcome="skip")
            if seen.outcome != "pass":
                verb = "fails in another way" if seen.outcome == "fail" else "cannot be tested"
                return "unusable", f"{verb}: {seen.message}"
        return "good", ""

    def _seen(self, probe: Probe) -> dict[str, Seen]:
        """Return each cell's result. A model fails if its predictions are not the good end's."""
        results = dict(probe.seen)
        for cell, seen in probe.seen.items():
            good = self.good.seen.get(cell, seen)
            changed = changed_predictions(good.predictions, seen.predictions)
            if changed and seen.outcome == "pass":
                failure = FailureKey("predictions changed")
                results[cell] = Seen(outcome="fail", message=changed, failure=failure)
        return results


def _refuse(good: dict[str, Seen], bad: dict[str, Seen], first: str, last: str) -> NoReturn:
    def first_failure(end: dict[str, Seen]) -> str | None:
        failed = (each.message for each in end.values() if each.outcome == "fail")
        return next((one_line(message, 300) for message in failed), None)

    at_good, at_bad = first_failure(good), first_failure(bad)
    changes = {(seen.outcome, bad[cell].outcome) for cell, seen in good.items() if cell in bad}
    if ("fail", "pass") in changes:
        raise UsageError(f"{first} fails and {last} passes. Swap them. It fails with: {at_good}")
    if ("pass", "fail") in changes:
        raise UsageError(f"{last} fails, but --match does not fit its error: {at_bad}")
    if at_good and at_bad:
        how = f"both with: {at_bad}" if at_good == at_bad else f"with: {at_good}; and: {at_bad}"
        raise UsageError(f"{first} and {last} both fail, so try another --good. They fail {how}")
    raise UsageError(
        f"{first} and {last} behave alike: neither fails where the other passes. Try another --bad."
    )


@dataclass
class Prober:
    """Runs each probe once, and saves it so that the search can resume.

    ``tell`` shows each step's result, what was tried, and the detail.
    """

    subject: Subject
    pinned: Survey
    root: Path
    indexes: Indexes
    journal: Journal[dict[str, Probe]]
    tell: Callable[[str, str, str], None]
    asked: set[str] = field(default_factory=set)
    reruns: int = 0

    def probe(self, change: Change, version: str = "", only: Collection[str] = ()) -> Probe:
        """Try a change. ``version`` is that of the one package under test, if there is one."""
        key = ascii(change)
        self.asked.add(key)
        if key not in self.journal.entries:
            self.journal.entries[key] = self._run(change, version, only)
            self.journal.save()
        return self.journal.entries[key]

    def rerun(self, change: Change, version: str, only: Collection[str]) -> list[Probe]:
        """Try a change some more times, in a venv that is built anew."""
        self.reruns += _RERUNS
        with layer(change, self.pinned, self.root, self.indexes) as made:
            return [Probe(seen=self.subject.observe(made, version, only)) for _ in range(_RERUNS)]

    def _run(self, change: Change, version: str, only: Collection[str]) -> Probe:
        try:
            with layer(change, self.pinned, self.root, self.indexes) as made:
                seen = self.subject.observe(made, version, only)
        except Unavailable as error:
            return Probe(not_installed=redact(str(error)))
        probe = Probe.model_validate(made, from_attributes=True)
        probe.seen = seen
        return probe


def find_boundary(count: int, side_of: Callable[[int], Side]) -> tuple[int, int]:
    """Return the last good index and the first bad one, where 0 is good and ``count - 1`` bad.

    Whatever lies between the two was tried, and is unusable. No index is tried twice.
    """
    good, bad = 0, count - 1
    untried = list(range(1, bad))
    while untried:
        index = untried[len(untried) // 2]
        untried.remove(index)
        side = side_of(index)
        if side == "good":
            good = index
        elif side == "bad":
            bad = index
        untried = [each for each in untried if good < each < bad]
    return good, bad
