"""Rows that a loader drops, repeats or rearranges.

From https://github.com/dotnet/TorchSharp/issues/405 and its question of which loaders to follow.
With its defaults, a loader stops at None or at ragged lists, silently transposes lists of equal
length, and repeats a stream for each worker. A target should deliver each row once and intact, or
refuse it by number. torchdata's loader is tried too, where it is installed.
"""

from __future__ import annotations

import importlib
import importlib.util
from collections import Counter
from dataclasses import replace
from typing import Any

from reprogate import Cell, Fail, Stopped, scenario
from reprogate_repros.targets import PIPELINE, STACK, trained_model

_ROWS = 70
_EMPTY_ROW = 33  # the first of the second batch


@scenario(
    "dataloader-rows",
    faults=["unbatchable-features", "rows-repeated"],
    variants=["none-in-batch", "ragged", "equal-lists", "iterable-workers"],
    needs=[PIPELINE],
    data="generated",
    environments={"ready-torchdata": [*STACK, "torchdata==0.11.0"]},
)
def dataloader_rows(cell: Cell) -> str:
    """torch.utils.data and torchdata deliver each row once and intact."""
    trial = cell.trial()
    few = replace(trial, train=trial.train[:32], eval=trial.eval[:1])
    guarded = trained_model(cell, few, "unbatchable-features").encoder.guards.loader
    loaders = {"torch.utils.data": "DataLoader"}
    if importlib.util.find_spec("torchdata"):
        loaders["torchdata.stateful_dataloader"] = "StatefulDataLoader"
    passed, failed = {}, {}
    for module, name in loaders.items():
        try:
            with cell.under_test():
                passed[module] = _try(cell, getattr(importlib.import_module(module), name), guarded)
        except Fail as failure:
            failed[module] = failure
    if failed:
        first = next(iter(failed.values()))
        first.detail = "; ".join(filter(None, [first.detail, f"in {' and '.join(failed)}"]))
        raise first
    return "; ".join(f"{module}: {result}" for module, result in passed.items())


def _try(cell: Cell, loader: Any, guarded: bool) -> str:
    import torch

    from reprogate_repros.reference.batches import load
    from reprogate_repros.reference.tokenizer import PAD

    lengths = [2 + row % 3 if cell.variant == "ragged" else 4 for row in range(_ROWS)]
    rows = [(tuple(range(row + 2, row + 2 + n)), row) for row, n in enumerate(lengths)]
    holder = list if cell.variant in ("ragged", "equal-lists") else torch.tensor
    examples: list[Any] = [(holder(ids), target) for ids, target in rows]
    if cell.variant == "none-in-batch":
        examples[_EMPTY_ROW - 1] = (None, 0)
    workers = 2 if cell.variant == "iterable-workers" else 0
    try:
        with cell.under_test():
            batches = list(load(examples, guarded, stream_workers=workers, loader=loader))
    except Stopped as stop:
        if cell.variant == "none-in-batch" and f"row {_EMPTY_ROW} " in stop.summary:
            return f"refused: {stop.summary}"
        raise
    delivered = Counter(
        (tuple(token for token in ids.tolist() if token != PAD), int(target))
        for batch in batches
        for ids, target in zip(*batch)
    )
    if set(delivered) != set(rows):
        intact = len(set(rows).intersection(delivered))
        raise Fail("rows were lost or rearranged", f"{intact} of {_ROWS} arrived intact")
    if max(delivered.values()) > 1:
        raise Fail("rows were delivered more than once", f"{sum(delivered.values())} for {_ROWS}")
    return f"{_ROWS} rows, each once"
