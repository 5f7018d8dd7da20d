"""Dropout that is active while the program predicts.

Training runs dropout without gradients too: in a teacher, a frozen encoder or a checkpointed block.
Such a call recurs with every backward pass. Predicting comes after the last one, or now and then.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from .findings import Finding, Stack
from .tensors import digest, tensors_in

_RECURRING = 2  # a call that comes again within so many backward passes is a part of training
_MONTE_CARLO = 4  # so many predictions for each input are sampling on purpose
_NOT_PREDICTING = {"__init__", "update_bn"}  # finding shapes; refreshing BatchNorm's statistics


@dataclass
class _Site:
    """A place in the program that calls a model with dropout active."""

    finding: Finding
    with_gradients: bool
    passes: int  # the backward passes before its latest call
    model: int = 0
    occasions: int = 1
    trains: bool = False
    is_latest: bool = True  # its model has not run without dropout since
    inputs: list[int] = field(default_factory=list)  # of the calls since the last backward pass


class Dropouts:
    def __init__(self) -> None:
        self._sites: dict[tuple[Stack, bool], _Site] = {}

    def ran_with(
        self, finding: Finding, model: object, inputs: object, with_gradients: bool, passes: int
    ) -> bool:
        """Note a call of a model in which dropout was active. Return whether that is news."""
        if not passes:
            return False
        key = finding.stack, with_gradients
        if key not in self._sites:
            prepares = any(name in _NOT_PREDICTING for _, _, name in finding.stack)
            self._sites[key] = _Site(finding, with_gradients, passes, trains=prepares)
        site = self._sites[key]
        if site.trains:
            return False
        if site.passes != passes:
            site.trains = passes - site.passes <= _RECURRING
            site.occasions, site.passes, site.inputs = site.occasions + 1, passes, []
        site.model, site.is_latest = id(model), True
        first = next(tensors_in(inputs), None)
        site.inputs.append(len(site.inputs) if first is None else digest(first))
        return len(site.inputs) == 1

    def ran_without(self, model: object) -> bool:
        """Note a call of a model in which no dropout was active. Return whether that is news."""
        earlier = [s for s in self._sites.values() if s.model == id(model) and s.is_latest]
        for site in earlier:
            site.is_latest = False
        return bool(earlier)

    def findings(self, passes: int) -> Iterator[Finding]:
        for site in reversed(self._sites.values()):
            at_the_end = site.passes == passes and site.is_latest
            now_and_then = site.occasions > 1 and not site.with_gradients
            samples = len(site.inputs) >= _MONTE_CARLO * len(set(site.inputs))
            if (at_the_end or now_and_then) and not (site.trains or samples):
                yield site.finding
