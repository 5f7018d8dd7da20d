"""The order in which to take one lock file's changes, so that each step is an installable set."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from reprogate.commands.bisect.locks import Lock
from reprogate.envs.site_packages import in_force, unmet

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
