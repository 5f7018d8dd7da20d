"""What losses and embeddings are given.

A label or an id that is out of range is recorded before torch meets it. Afterwards would be too
late on a GPU, where nothing can be read after a device-side assert.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from reprogate.api.events import IdOutOfRange, LabelsOutOfRange, Loss
from reprogate.api.observation import Recorder
from reprogate.runtime.observer.adapters.torch.tensors import has_values

_CALLS_RECORDED = 8  # of each loss function
_RESHAPES = ("View", "Reshape", "Unsafe", "Squeeze", "Unsqueeze", "Transpose", "Permute", "ToCopy")
_MOST_LABELS = 10_000


class InputChecks:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._calls: Counter[str] = Counter()
        self._labels: set[int] = set()
        self._rows = 0

    def loss(self, function: str, arguments: dict[str, Any]) -> None:
        scores, targets = arguments["input"], arguments["target"]
        if not (has_values(scores) and has_values(targets)):
            return
        if scores.requires_grad and self._calls[function] < _CALLS_RECORDED:
            self._calls[function] += 1
            values = scores.detach().float()
            event = Loss(
                function, _last_operation(scores), float(values.max()), _sums_to_one(values)
            )
            self._recorder.record(event)
        if "ignore_index" in arguments and not targets.is_floating_point() and scores.dim() > 1:
            self._check_labels(targets, arguments["ignore_index"], scores)

    def embedding(self, model: Any, embedding: Any, ids: Any) -> None:
        if not has_values(ids) or ids.is_floating_point():
            return
        lowest, highest = map(int, ids.aminmax())
        if lowest >= 0 and highest < embedding.num_embeddings:
            return
        names = {id(module): name for name, module in model.named_modules()}
        row = ids.reshape(-1, ids.shape[-1])[0] if ids.dim() else ids.reshape(1)
        event = IdOutOfRange(
            embedding=names.get(id(embedding), ""),
            index=lowest if lowest < 0 else highest,
            limit=int(embedding.num_embeddings),
            counts_up=len(row) > 8 and bool((row.diff() == 1).all()),
        )
        self._recorder.record(event)

    def _check_labels(self, targets: Any, ignored: int, scores: Any) -> None:
        outputs = scores.shape[1]
        labels = set((targets if targets.dim() == 1 else targets.unique()).tolist()) - {ignored}
        if len(self._labels) >= _MOST_LABELS:
            self._labels.clear()
        self._labels |= labels
        self._rows += targets.numel()
        if labels and not 0 <= min(labels) <= max(labels) < outputs:
            seen = self._labels
            self._recorder.record(
                LabelsOutOfRange(
                    min(seen), max(seen), len(seen), self._rows, outputs, scores.requires_grad
                )
            )


def _last_operation(tensor: Any) -> str:
    node = tensor.grad_fn
    while node is not None and node.name().startswith(_RESHAPES):
        node = node.next_functions[0][0]
    return "" if node is None else str(node.name())


def _sums_to_one(values: Any) -> bool:
    if values.dim() != 2 or min(values.shape) < 2:
        return False
    return bool(values.min() >= 0 and (values.sum(1) - 1).abs().max() < 1e-4)
