"""One bisection: check both ends, narrow the range, and describe the boundary that was found."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from packaging.version import Version
from pydantic import BaseModel

from reprogate.bisecting.search import Side, find_boundary
from reprogate.bisecting.subjects import Seen
from reprogate.errors import UsageError
from reprogate.messages.text import one_line
from reprogate.storage.documents import Document


class Probe(BaseModel):
    """What trying one release showed."""

    seen: dict[str, Seen] = {}  # by part: each cell, or the command
    not_installed: str | None = None  # the reason, if it could not be
    packages: dict[str, str] = {}
    conflicts: list[str] = []
    objections: list[str] = []


RunProbe = Callable[[str, Sequence[str]], Probe]  # takes a version, and the parts to run


class Tried(BaseModel):
    version: str
    result: Side
    detail: str


class Boundary(Document):
    package: str
    last_good: str
    first_bad: str
    probes: int
    between: list[str]
    pin: str
    failure: str
    fault: str | None
    also_changed: list[str]
    conflicts: list[str]
    tried: list[Tried]

    @property
    def is_fix(self) -> bool:
        return Version(self.last_good) > Version(self.first_bad)


class Bisection:
    """Searches ``versions``, ordered from the good end to the bad, for the first bad one."""

    def __init__(
        self,
        package: str,
        versions: Sequence[str],
        probe: RunProbe,
        tell: Callable[[Tried], None],
    ) -> None:
        self._package = package
        self._versions = versions
        self._run = probe
        self._tell = tell
        self._probes: dict[str, Probe] = {}
        self._tried: list[Tried] = []
        self._watched: dict[str, Seen] = {}  # how each part that changes fails at the bad end

    def search(self) -> Boundary:
        self._check_ends()
        good, bad = find_boundary(len(self._versions), lambda at: self._judge(self._versions[at]))
        last_good, first_bad = self._versions[good], self._versions[bad]
        seen = self._matching_failure(first_bad)
        assert seen and seen.failure
        then, now = (self._probes[version].packages for version in (last_good, first_bad))
        bound = ">=" if Version(last_good) > Version(first_bad) else "<="
        return Boundary(
            package=self._package,
            last_good=last_good,
            first_bad=first_bad,
            probes=len(self._tried),
            between=list(self._versions[good + 1 : bad]),
            pin=f"{self._package}{bound}{last_good}",
            failure=seen.message,
            fault=seen.failure.fault,
            also_changed=[
                name
                for name in sorted({*then, *now} - {self._package})
                if then.get(name) != now.get(name)
            ],
            conflicts=[
                line
                for version in (last_good, first_bad)
                for line in (*self._probes[version].conflicts, *self._probes[version].objections)
            ],
            tried=self._tried,
        )

    def _check_ends(self) -> None:
        ends = {"--good": self._versions[0], "--bad": self._versions[-1]}
        for flag, version in ends.items():
            probe = self._probes[version] = self._run(version, ())
            if probe.not_installed:
                raise UsageError(f"{flag} {version} cannot be installed: {probe.not_installed}")
            if not any(seen.outcome in ("pass", "fail") for seen in probe.seen.values()):
                reason = next(iter(probe.seen.values())).message
                raise UsageError(
                    f"nothing can be tested on {flag} {version}: {one_line(reason, 600)}"
                )
        good, bad = (self._probes[version].seen for version in ends.values())
        self._watched = {
            part: seen
            for part, seen in bad.items()
            if seen.failure and seen.fits_match is not False
            if part in good and good[part].outcome == "pass"
        }
        if not self._watched:
            self._raise_for_bad_ends(good, bad)
        for version in ends.values():
            self._judge(version)

    def _raise_for_bad_ends(self, good: dict[str, Seen], bad: dict[str, Seen]) -> NoReturn:
        def first_failure(end: dict[str, Seen]) -> str | None:
            failed = (each.message for each in end.values() if each.outcome == "fail")
            return next((one_line(message, 300) for message in failed), None)

        at_good, at_bad = first_failure(good), first_failure(bad)
        first, last = f"--good {self._versions[0]}", f"--bad {self._versions[-1]}"
        changes = {(seen.outcome, bad[part].outcome) for part, seen in good.items() if part in bad}
        if ("fail", "pass") in changes:
            raise UsageError(
                f"{first} fails and {last} passes. Swap them. It fails with: {at_good}"
            )
        if ("pass", "fail") in changes:
            raise UsageError(f"{last} fails, but --match does not fit its error: {at_bad}")
        if at_good and at_bad:
            how = f"both with: {at_bad}" if at_good == at_bad else f"with: {at_good}; and: {at_bad}"
            raise UsageError(
                f"{first} and {last} both fail, so try another --good. They fail {how}"
            )
        raise UsageError(
            f"{first} and {last} behave alike: neither fails where the other passes. "
            "Try another --bad."
        )

    def _matching_failure(self, version: str) -> Seen | None:
        """Give the first part that fails on this release as it does at the bad end."""
        seen = self._probes[version].seen
        same = (p for p, bad in self._watched.items() if p in seen and seen[p].fails_like(bad))
        return next((seen[part] for part in same), None)

    def _judge(self, version: str) -> Side:
        """Classify a release as good, bad or unusable, probing it first if necessary."""
        if version not in self._probes:
            self._probes[version] = self._run(version, list(self._watched))
        probe = self._probes[version]
        parts = [probe.seen.get(part) or Seen(outcome="skip") for part in self._watched]
        other = next((seen for seen in parts if seen.outcome != "pass"), None)
        failure = self._matching_failure(version)
        side: Side = "unusable"
        if probe.not_installed:
            detail = f"cannot be installed: {probe.not_installed}"
        elif failure:
            side, detail = "bad", failure.message
        elif other:
            verb = "fails in another way" if other.outcome == "fail" else "cannot be tested"
            detail = f"{verb}: {other.message}"
        elif probe.conflicts and version != self._versions[0]:
            # Calling it good would suggest a pin that no resolver accepts.
            detail = f"cannot be installed: {probe.conflicts[0]}"
        else:
            side, detail = "good", "; ".join(probe.conflicts)
        self._tried.append(Tried(version=version, result=side, detail=one_line(detail, 600)))
        self._tell(self._tried[-1])
        return side
