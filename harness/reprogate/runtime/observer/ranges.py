"""Labels and ids that are out of range, noted before torch meets them.

Afterwards would be too late on a GPU, where nothing can be read after a device-side assert.
"""

from __future__ import annotations

from typing import Any

from . import live
from .tensors import is_tensor

_MOST_LABELS = 10_000


class Ranges:
    def __init__(self) -> None:
        self._labels: set[int] = set()
        self._rows = 0

    def loss_gets(self, scores: Any, targets: Any, ignored: int) -> None:
        if not is_tensor(targets) or targets.is_floating_point() or scores.dim() < 2:
            return
        labels = set(targets.unique().tolist()) - {ignored}
        self._labels = self._labels | labels if len(self._labels) < _MOST_LABELS else labels
        self._rows += targets.numel()
        outputs = scores.shape[1]
        if labels and not 0 <= min(labels) <= max(labels) < outputs:
            seen = self._labels
            span = {"lowest": min(seen), "highest": max(seen), "distinct": len(seen)}
            live.note(labels={**span, "rows": self._rows, "outputs": outputs})

    def embedding_gets(self, model: Any, embedding: Any, ids: Any) -> None:
        if not is_tensor(ids) or not ids.numel() or ids.is_floating_point() or ids.is_meta:
            return
        lowest, highest = int(ids.min()), int(ids.max())
        if lowest < 0 or highest >= embedding.num_embeddings:
            name = next((name for name, each in model.named_modules() if each is embedding), "")
            # Positions count up along a row, which tokens do not.
            row = ids.reshape(-1, ids.shape[-1])[0] if ids.dim() else ids.reshape(1)
            counts_up = len(row) > 8 and bool((row.diff() == 1).all())
            index = lowest if lowest < 0 else highest
            table = {"embedding": name, "index": index, "limit": embedding.num_embeddings}
            live.note(ids={**table, "positions": counts_up or "pos" in name.rpartition(".")[2]})
