"""Faults of the loss: a value that is not finite, and scores of the wrong kind."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from .findings import Finding, current_stack

_CALLS_EXAMINED = 8  # of each loss function
_RESHAPES = ("View", "Reshape", "Unsafe", "Squeeze", "Unsqueeze", "Transpose", "Permute", "ToCopy")
_WANTS = {
    "cross_entropy": "logits",
    "nll_loss": "log-probabilities",
    "binary_cross_entropy_with_logits": "logits",
}
LOSS_FUNCTIONS = tuple(_WANTS)


class Losses:
    def __init__(self) -> None:
        self._found: dict[str, Finding] = {}
        self._calls = dict.fromkeys(_WANTS, 0)

    def differentiated(self, loss: Any, number: int) -> None:
        """Note the value from which backward pass ``number`` starts."""
        if loss.numel() != 1 or "non-finite-loss" in self._found:
            return
        value = loss.item()
        # A GradScaler overflows a half-precision loss on purpose, and then skips the step.
        if math.isnan(value) or (math.isinf(value) and "float16" not in str(loss.dtype)):
            self._add("non-finite-loss", f"it is {value} in backward pass {number}")

    def computed(self, function: str, scores: Any) -> None:
        """Note the scores that one of ``LOSS_FUNCTIONS`` is given in training."""
        if not scores.requires_grad or self._calls[function] >= _CALLS_EXAMINED:
            return
        self._calls[function] += 1
        source = _last_operation(scores)
        # A weighted or focal loss is never above 0, and ends in no linear layer.
        if function == "nll_loss" and source.startswith(("Addmm", "Mm")) and scores.max() > 0:
            self._add("log-softmax-missing", "nll_loss got the output of a linear layer")
            return
        if source.startswith(("Softmax", "Sigmoid")):
            given = f"the output of a {source[:7].lower()}"
        elif _sums_to_one(scores):
            given = "rows that each sum to 1"
        else:
            return
        self._add("softmax-before-loss", f"{function} takes {_WANTS[function]}, and got {given}")

    def findings(self) -> Iterator[Finding]:
        yield from self._found.values()

    def _add(self, fault: str, evidence: str) -> None:
        self._found.setdefault(fault, Finding(fault, evidence, current_stack()))


def _last_operation(tensor: Any) -> str:
    node = tensor.grad_fn
    while node is not None and node.name().startswith(_RESHAPES):
        node = node.next_functions[0][0]
    return "" if node is None else str(node.name())


def _sums_to_one(scores: Any) -> bool:
    if scores.dim() != 2 or min(scores.shape) < 2:
        return False
    values = scores.detach().float()
    return bool(values.min() >= 0 and (values.sum(1) - 1).abs().max() < 1e-4)
