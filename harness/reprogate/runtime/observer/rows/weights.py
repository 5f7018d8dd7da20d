"""Recording a model's weights as a few values of each tensor, by which they are known again."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from reprogate.api import events
from reprogate.api.observation import Recorder

_VALUES_DIGESTED = 96
_VALUES_KEPT = 24
_FIRST_ROWS = 8


class WeightLog:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._states: set[int] = set()
        self._tensors: set[int] = set()

    def digest(self, array: Any) -> int:
        return self._digest(_some_values(array), array.shape)

    def record(self, model: str, named: Iterable[tuple[str, Any, bool]]) -> int:
        """Record arrays, each with its name and whether it trains. Return their state."""
        tensors = []
        for name, array, is_trainable in named:
            values = _some_values(array)
            digest = self._digest(values, array.shape)
            kept = []
            if digest not in self._tensors and len(array.shape) > 1:
                self._tensors.add(digest)
                kept = [
                    float(f"{each:.4g}") for each in values[:: _VALUES_DIGESTED // _VALUES_KEPT]
                ]
            tensors.append(events.Tensor(name, list(array.shape), digest, is_trainable, kept))
        state = self._recorder.digests.numbers(each.digest + each.is_trainable for each in tensors)
        if state not in self._states:
            self._states.add(state)
            self._recorder.record(events.Weights(state, model, tensors), ())
        return state

    def _digest(self, values: list[float], shape: Iterable[int]) -> int:
        return self._recorder.digests.numbers([*shape, *values])


def _some_values(array: Any) -> list[float]:
    """Take values from all over an array, and never from one column alone."""
    flat = array.reshape(-1)
    step = max(len(flat) // _VALUES_DIGESTED, 1)
    while step > 1 and math.gcd(step, array.shape[-1]) > 1:
        step -= 1
    values = flat[::step][:_VALUES_DIGESTED].tolist()
    if step > 1 and len(array.shape) > 1:  # of an embedding, often only the first rows train
        values += flat[:: array.shape[-1]][:_FIRST_ROWS].tolist()
    return values if math.isfinite(sum(values)) else [math.inf] * len(values)
