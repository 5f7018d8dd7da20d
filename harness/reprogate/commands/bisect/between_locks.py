"""Finding the package, among all that differ between two lock files, and then its release."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from reprogate.commands.bisect.bisection import Boundary, Mix, confirm, search_releases
from reprogate.commands.bisect.locks import Lock
from reprogate.commands.bisect.probing import Ends, Probe, Prober, Side, find_boundary
from reprogate.envs.layers import Change
from reprogate.envs.releases import parse_version, releases_between
from reprogate.envs.site_packages import declared_requirements, in_force, unmet
from reprogate.text import counted, one_line

_MOST_NAMED = 4
Requires = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Changes:
    """``groups`` must each change together, and come after all that they need."""

    groups: list[list[str]]
    needs: dict[str, set[str]]  # all that must change when a package does, itself included


def order_changes(old: Lock, new: Lock, then: Requires, now: Requires, python: str) -> Changes:
    """``then`` and ``now`` hold what each package requires in the old and the new lock."""
    changed = {name for name in old.pins | new.pins if old.pins.get(name) != new.pins.get(name)}

    def refused(requirements: Sequence[str], lock: Lock) -> set[str]:
        named = {str(canonicalize_name(need.name)) for need in in_force(requirements, python)}
        wrong = {need.name for need, _ in unmet(requirements, lock.versions(), python)}
        return changed & (wrong | (named - lock.pins.keys()))

    brings = {name: refused(now.get(name, ()), old) for name in changed}
    needs = {name: {name, *brings[name]} for name in changed}
    for name in changed:
        for other in refused(then.get(name, ()), new):
            needs[other].add(name)
    for through, name in itertools.product(sorted(changed), repeat=2):
        if through in needs[name]:
            needs[name] |= needs[through]
    # A package needs fewer than any that needs it. In a group, those that bring others come last.
    order = sorted(changed, key=lambda n: (len(needs[n]), sorted(needs[n]), len(brings[n]), n))
    return Changes([list(group) for _, group in itertools.groupby(order, needs.get)], needs)


class LockSearch:
    """Probes mixes of two locks. A mix is the packages that are as in the new one."""

    def __init__(self, old: Lock, new: Lock, names: tuple[str, str], prober: Prober) -> None:
        self._old, self._new, self._prober = old, new, prober
        self._mixes: dict[frozenset[str], Mix] = {}
        changed = [n for n in old.pins | new.pins if old.pins.get(n) != new.pins.get(n)]
        self._good = prober.probe(self._change(())).usable_as(f"--good {names[0]}")
        bad = prober.probe(self._change(changed)).usable_as(f"--bad {names[1]}")
        self._ends = Ends(self._good, bad, *names)
        self._side(())
        self._side(changed)
        pinned = declared_requirements(prober.pinned.paths)
        now = {name: needs for name, needs in (pinned | bad.requires).items() if name in new.pins}
        then, python = pinned | self._good.requires, prober.pinned.packages["python"]
        self._changes: Changes = order_changes(old, new, then, now, python)

    def search(self) -> Boundary:
        package, before = self._first_bad_change()
        found, partners = self._alone_at_earlier_release(package, before), list[str]()
        if found is None:
            partners, mix = self._partners(package, before)
            found = self._release(package, mix, partners)
        found.packages = [package, *partners]
        found.also_changed = [name for name in found.also_changed if name not in partners]
        found.probes, found.mixes = len(self._prober.asked), list(self._mixes.values())
        return found

    def _first_bad_change(self) -> tuple[str, list[str]]:
        """Return the first change that brings the failure, and the changes before it."""
        groups = self._changes.groups
        order, cuts = [*itertools.chain(*groups)], [0, *itertools.accumulate(map(len, groups))]
        at = self._first_bad([order[:cut] for cut in cuts])
        inside = range(cuts[at - 1], cuts[at] + 1)
        last = inside[self._first_bad([order[:cut] for cut in inside])] - 1
        return order[last], order[:last]

    def _alone_at_earlier_release(self, package: str, before: list[str]) -> Boundary | None:
        """If by itself the new release fails in another way, see whether an earlier one is bad."""
        if self._side({package} | self._changes.needs[package].intersection(before)) != "unusable":
            return None
        found = self._release(package, {package, *before}, [])
        is_earlier = bool(found.tried) and found.first_bad != self._new.version(package)
        return found if is_earlier else None

    def _partners(self, package: str, before: list[str]) -> tuple[list[str], set[str]]:
        """Return the other changes that the failure needs, and the smallest mix that fails."""
        needs, partners = self._changes.needs, list[str]()
        mix = {package} | needs[package].intersection(before)
        while True:
            before = [name for name in before if name not in mix]
            if not before or self._side(mix) == "bad":
                return partners, mix
            at = self._first_bad([mix.union(before[:cut]) for cut in range(len(before) + 1)]) - 1
            partners.append(before[at])
            mix |= {before[at]} | needs[before[at]].intersection(before[:at])
            before = before[:at]

    def _first_bad(self, mixes: Sequence[Collection[str]]) -> int:
        def side_of(index: int) -> Side:
            # A mix that fails in another way does not show this failure, which is what is sought.
            return "bad" if self._side(mixes[index]) == "bad" else "good"

        return find_boundary(len(mixes), side_of)[1]

    def _release(self, package: str, mix: set[str], partners: Sequence[str]) -> Boundary:
        bad, prober = self._probe(mix), self._prober
        then, now = self._old.version(package), self._new.version(package)
        low, high = parse_version(then or ""), parse_version(now or "")
        if then and now and low and high and low != high:
            inside = releases_between(
                package, low, high, prober.pinned, prober.root, prober.indexes, with_ends=False
            )
            versions = [then, *map(str, inside), now]
            return search_releases(
                package,
                versions,
                lambda version: self._at_release(package, version, mix, partners),
                prober,
                self._ends,
                self._good,
                bad,
            )
        seen = self._ends.failure(bad)
        assert seen and seen.failure
        confirm(prober, self._ends, (self._change(()), ""), (self._change(mix), ""), package)
        return Boundary(
            package=package,
            packages=[package],
            last_good=then or self._old.pins.get(package),
            first_bad=now or self._new.pins.get(package),
            probes=0,
            pin=self._old.pins.get(package),
            failure=seen.message,
            fault=seen.failure.fault,
        )

    def _at_release(
        self, package: str, version: str, mix: set[str], partners: Sequence[str]
    ) -> Change:
        """Install a release between the locks. What it needs may move, preferably not past them."""
        kept = mix.intersection(name for each in partners for name in self._changes.needs[each])
        base, bounds = self._change(kept), []
        for name in self._changes.needs[package] - {package}:
            known = (parse_version(lock.version(name) or "") for lock in (self._old, self._new))
            if latest := max(filter(None, known), default=None):
                bounds.append(f"{name}<={latest}")
        return Change(
            {**base.wanted, package: f"{package}=={version}"},
            [name for name in base.removed if name in kept],
            moves=True,
            follows=sorted(self._changes.needs[package] - base.wanted.keys() - {package}),
            bounds=sorted(bounds),
        )

    def _change(self, mix: Collection[str]) -> Change:
        names, pinned = sorted(self._old.pins | self._new.pins), self._prober.pinned.packages
        wanted, removed = {}, []
        for name in names:
            pin = (self._new if name in mix else self._old).pins.get(name)
            if pin is None:
                removed.append(name)
            elif not _is_installed(pin, pinned.get(name), is_old=pin == self._old.pins.get(name)):
                wanted[name] = pin
        return Change(wanted, removed, exact=True)

    def _probe(self, mix: Collection[str]) -> Probe:
        return self._prober.probe(self._change(mix), "", list(self._ends.watched))

    def _side(self, mix: Collection[str]) -> Side:
        key, names = frozenset(mix), sorted(mix)
        if key not in self._mixes:
            side, detail = self._ends.judge(self._probe(mix))
            self._mixes[key] = Mix(changed=names, result=side, detail=one_line(detail, 600))
            few = 0 < len(names) <= _MOST_NAMED
            what = f"new {', '.join(names)}" if few else f"with {counted(len(names), 'change')}"
            self._prober.tell(side, what, detail)
        return self._mixes[key].result


def _is_installed(pin: str, version: str | None, is_old: bool) -> bool:
    """Say whether the installed release is this pin's. For a URL, only the old lock's can be."""
    wanted = pin.partition("==")[2]
    if not version:
        return False
    return wanted in (version, version.partition("+")[0]) if wanted else is_old
