"""Finding the release of one package at which something changes."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from packaging.version import Version
from pydantic import BaseModel

from reprogate.commands.bisect.probing import Ends, Probe, Prober, Side, find_boundary
from reprogate.envs.layers import Change
from reprogate.errors import Unsteady
from reprogate.project.documents import Document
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


def bisect_package(package: str, versions: Sequence[str], prober: Prober) -> Boundary:
    """Search ``versions``, ordered from the good end to the bad, for the first bad one."""
    moves = True

    def change(version: str) -> Change:
        return Change({package: f"{package}=={version}"}, moves=moves)

    def end(flag: str, version: str) -> Probe:
        return prober.probe(change(version), version).usable_as(f"{flag} {version}")

    good, bad = end("--good", versions[0]), end("--bad", versions[-1])
    moved = prober.pinned.packages.keys() & bad.packages.keys() - {package}
    if moved and all(seen.outcome != "fail" for seen in bad.seen.values()):
        moves = False  # the failure may be just that it does not fit the pinned packages
        bad = end("--bad", versions[-1])
    ends = Ends(good, bad, versions[0], versions[-1])
    return search_releases(package, versions, change, prober, ends, good, bad)


def search_releases(
    package: str,
    versions: Sequence[str],
    change: Callable[[str], Change],
    prober: Prober,
    ends: Ends,
    good: Probe,
    bad: Probe,
) -> Boundary:
    """Narrow a range whose two ends have been probed. ``change`` installs one of its releases."""
    probes, tried = {versions[0]: good, versions[-1]: bad}, list[Tried]()

    def judge(version: str) -> Side:
        if version not in probes:
            probes[version] = prober.probe(change(version), version, list(ends.watched))
        side, detail = ends.judge(probes[version])
        conflicts = probes[version].conflicts
        if side == "good" and conflicts and version != versions[0]:
            # Calling it good would suggest a pin that no resolver accepts.
            side, detail = "unusable", f"cannot be installed: {conflicts[0]}"
        detail = one_line(detail or "; ".join(conflicts), 600)
        tried.append(Tried(version=version, result=side, detail=detail))
        prober.tell(side, f"{package} {version}", detail)
        return side

    for version in list(probes):
        judge(version)
    low, high = find_boundary(len(versions), lambda at: judge(versions[at]))
    last_good, first_bad = versions[low], versions[high]
    then, now = probes[last_good], probes[first_bad]
    seen, pinned = ends.failure(now), prober.pinned.packages
    assert seen and seen.failure
    confirm(prober, ends, (change(last_good), last_good), (change(first_bad), first_bad), package)
    return Boundary(
        package=package,
        packages=[package],
        last_good=last_good,
        first_bad=first_bad,
        probes=len(prober.asked),
        between=list(versions[low + 1 : high]),
        pin=f"{package}{'>=' if Version(last_good) > Version(first_bad) else '<='}{last_good}",
        failure=seen.message,
        fault=seen.failure.fault,
        also_changed=[
            name
            for name in sorted({*then.packages, *now.packages} - {package})
            if then.packages.get(name, pinned.get(name)) != now.packages.get(name, pinned.get(name))
        ],
        conflicts=[*then.conflicts, *then.objections, *now.conflicts, *now.objections],
        tried=tried,
    )


def confirm(
    prober: Prober, ends: Ends, good: tuple[Change, str], bad: tuple[Change, str], what: str
) -> None:
    """Raise ``Unsteady`` unless each side, a change and its release, behaves as it did."""
    for expected, (change, version) in (("bad", bad), ("good", good)):
        for side, detail in map(ends.judge, prober.rerun(change, version, list(ends.watched))):
            if side != expected:
                now = "passed" if side == "good" else f"failed ({one_line(detail)})"
                raise Unsteady(
                    f"no package is named, because the result is not steady: {what} "
                    f"{version or 'as in one lock file'} was {expected}, and then {now} with "
                    "nothing changed. Seed the command, or use one that always fails on --bad."
                )
