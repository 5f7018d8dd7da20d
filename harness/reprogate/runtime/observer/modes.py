"""A model that goes on training in evaluation mode, as after a validation with no ``train()``.

Only a line that has trained with dropout is judged. A frozen encoder or a teacher never has.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .findings import Finding, Stack

_ENOUGH = 4  # steps


class Modes:
    def __init__(self) -> None:
        self._latest: dict[Stack, tuple[str, bool, bool]] = {}  # each line's call since a step
        self._steps_without: dict[Stack, tuple[str, int]] = {}

    def ran(self, stack: Stack, model: Any, with_dropout: bool) -> None:
        """Note a call of a model with gradients on."""
        self._latest[stack] = type(model).__name__, model.training, with_dropout

    def stepped(self) -> None:
        for stack, (name, training, with_dropout) in self._latest.items():
            if training and with_dropout:
                self._steps_without[stack] = name, 0
            elif not training and stack in self._steps_without:
                self._steps_without[stack] = name, self._steps_without[stack][1] + 1
        self._latest.clear()

    def findings(self) -> Iterator[Finding]:
        for stack, (name, steps) in self._steps_without.items():
            if steps >= _ENOUGH:
                evidence = f"{name} began with dropout, and took its last {steps} steps in eval()"
                yield Finding("training-in-eval-mode", evidence, stack)
