"""Gradients that are cleared before a step has used them, as by ``zero_grad`` within accumulation.

Adversarial training discards passes too, but over the batch that it then learns from. And a line
that only measures gradients never leads to a step.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .findings import Finding, Stack, current_stack
from .tensors import digest, is_cleared, tensors_in

_ENOUGH = 4  # passes


class _Pass(NamedTuple):
    stack: Stack
    batch: int | None
    steps: int  # taken before it


class Discarded:
    def __init__(self) -> None:
        self._batch: int | None = None
        self._last: _Pass | None = None
        self._used: Counter[Stack] = Counter()
        self._lost: Counter[Stack] = Counter()

    def fed(self, inputs: object) -> None:
        """Note the inputs of a model that runs with gradients on."""
        ids = next((each for each in tensors_in(inputs) if not each.is_floating_point()), None)
        if self._batch is None and ids is not None:
            self._batch = digest(ids)

    def before_backward(self, steps: int, parameters: Iterable[Any]) -> None:
        """Find out what became of the gradients of the pass before this one."""
        last, batch = self._last, self._batch
        self._last, self._batch = _Pass(current_stack(), batch, steps), None
        if last is None or None in (batch, last.batch) or batch == last.batch:
            return
        if steps > last.steps:
            self._used[last.stack] += 1
        # A GradScaler skips the first steps, until it has found its scale.
        elif steps and all(is_cleared(each.grad) for each in parameters):
            self._lost[last.stack] += 1

    def findings(self) -> Iterator[Finding]:
        for stack, lost in self._lost.items():
            used = self._used[stack]
            if used and lost >= max(_ENOUGH, used - 1):
                share = f"{lost} of {lost + used} batches"
                evidence = f"the gradients of {share} were cleared before a step had used them"
                yield Finding("parameters-not-updated", evidence, stack)
