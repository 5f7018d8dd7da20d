"""What a probe showed, and whether that is like the good end or the bad one."""

from typing import NoReturn

from pydantic import BaseModel

from reprogate.causes.sameness import Failure
from reprogate.commands.bisect.search import Side
from reprogate.commands.bisect.subjects import Seen
from reprogate.errors import UsageError
from reprogate.project.stored.predictions import changed_predictions
from reprogate.text import one_line


class Probe(BaseModel):
    """What trying one release, or one set of them, showed."""

    seen: dict[str, Seen] = {}  # by part: each cell, or the command
    not_installed: str | None = None  # the reason, if it could not be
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
    """The two ends of a search. ``watched`` has how each part that changes fails at the bad one."""

    def __init__(self, good: Probe, bad: Probe, good_name: str, bad_name: str) -> None:
        self._good = good
        self.watched = {
            part: seen
            for part, seen in self._seen(bad).items()
            if seen.failure and seen.fits_match is not False
            if part in good.seen and good.seen[part].outcome == "pass"
        }
        if not self.watched:
            _refuse(good.seen, bad.seen, f"--good {good_name}", f"--bad {bad_name}")

    def failure(self, probe: Probe) -> Seen | None:
        """Give the first part that fails in this probe as it does at the bad end."""
        seen = self._seen(probe)
        same = (p for p, bad in self.watched.items() if p in seen and seen[p].fails_like(bad))
        return next((seen[part] for part in same), None)

    def judge(self, probe: Probe) -> tuple[Side, str]:
        """Call a probe good, bad or unusable, and say why."""
        parts = [probe.seen.get(part) or Seen(outcome="skip") for part in self.watched]
        other = next((seen for seen in parts if seen.outcome != "pass"), None)
        if probe.not_installed:
            return "unusable", f"cannot be installed: {probe.not_installed}"
        if failure := self.failure(probe):
            return "bad", failure.message
        if other:
            verb = "fails in another way" if other.outcome == "fail" else "cannot be tested"
            return "unusable", f"{verb}: {other.message}"
        return "good", ""

    def _seen(self, probe: Probe) -> dict[str, Seen]:
        """Give each part's result. A model fails if its predictions are not the good end's."""

        def compared(seen: Seen, good: Seen) -> Seen:
            changed = changed_predictions(good.predictions, seen.predictions)
            if not changed or seen.outcome != "pass":
                return seen
            return Seen(outcome="fail", message=changed, failure=Failure("predictions changed"))

        return {p: compared(seen, self._good.seen.get(p, seen)) for p, seen in probe.seen.items()}


def _refuse(good: dict[str, Seen], bad: dict[str, Seen], first: str, last: str) -> NoReturn:
    def first_failure(end: dict[str, Seen]) -> str | None:
        failed = (each.message for each in end.values() if each.outcome == "fail")
        return next((one_line(message, 300) for message in failed), None)

    at_good, at_bad = first_failure(good), first_failure(bad)
    changes = {(seen.outcome, bad[part].outcome) for part, seen in good.items() if part in bad}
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
