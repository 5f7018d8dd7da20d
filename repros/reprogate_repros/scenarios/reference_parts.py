"""Faults provoked inside the trained reference: in its buffers, its embedding and its loader."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from reprogate import Cell, Fail, Stopped, Trial, scenario
from reprogate_repros.standalone import script
from reprogate_repros.targets import EVAL_BUFFERS, EVERY_TASK, PIPELINE, READY, STACK

if TYPE_CHECKING:
    from reprogate_repros.reference.pipeline import Trained


@scenario(
    "eval-output-shape",
    faults=["output-shape"],
    variants=["loss-buffer", "rows-1", "rows-32", "rows-33"],
    needs={"loss-buffer": [EVAL_BUFFERS]},
    standalone={"loss-buffer": script("scalar_loss"), "ort": script("scalar_loss_ort")},
    environments=READY,
    tasks=EVERY_TASK,
)
def eval_output_shape(cell: Cell) -> str:
    """A (1,) buffer for the scalar loss; eval sets of one row, one batch, and one batch plus 1.

    ``Current shape:{1} Requested shape:{}``. From
    https://github.com/microsoft/onnxruntime/issues/18816. The caller allocated one float for the
    loss, which is a scalar, and nothing had said what to allocate. A target should name the output,
    its shape and its dtype. The other variants look for such slips at the edges of a batch.
    """
    trial = cell.trial()
    if cell.variant == "loss-buffer":
        return _misallocate(cell, _trained_model(cell, trial, "output-shape"))
    size = int(str(cell.variant).removeprefix("rows-"))
    rows = list(itertools.islice(itertools.cycle(trial.eval), size))
    return cell.judge(replace(trial, eval=rows))


def _misallocate(cell: Cell, trained: Trained) -> str:
    import numpy

    backend, batch = trained.backend, trained.eval_batches[0]
    with cell.under_test():
        expected = backend.eval_step(batch)
        buffers = backend.allocate(len(batch.targets))
        backend.eval_step_into(batch, buffers)
    if not all(numpy.allclose(buffers[name], expected[name]) for name in expected):
        raise Fail("buffers allocated as the target asked do not hold its outputs")

    buffers["loss"] = numpy.zeros((1,), numpy.float32)
    try:
        with cell.under_test():
            backend.eval_step_into(batch, buffers)
    except Stopped as stop:
        if all(fact in stop.summary for fact in ("'loss'", "shape ()", "float32")):
            return f"refused: {stop.summary}"
        raise
    if not numpy.allclose(buffers["loss"], expected["loss"]):
        raise Fail(
            "a (1,) buffer for the loss was accepted and left unfilled", fault="output-shape"
        )
    return "a (1,) buffer for the loss was filled"


_NEW_WORD = "zorvex"


@scenario(
    "token-out-of-range",
    faults=["token-out-of-range"],
    needs=[PIPELINE],
    data="generated",
    environments=READY,
)
def token_out_of_range(cell: Cell) -> str:
    """A word is added to the tokenizer, and the embedding is not resized.

    ``index out of range in self``, from a token that the embedding has no row for. As in
    https://github.com/microsoft/onnxruntime/issues/2080. The tokenizer gains a word after the model
    was made. A target should say that the two disagree, before the id reaches the embedding.
    """
    trial = cell.trial()
    trained = _trained_model(cell, trial, "token-out-of-range")
    import pandas

    trained.encoder.tokenizer.add_words([_NEW_WORD])
    rows = pandas.DataFrame({"text": [_NEW_WORD], "label": trial.classes[:1]})
    try:
        with cell.under_test():
            for batch in trained.encoder.batches(rows):
                trained.backend.eval_step(batch)
    except Stopped as stop:
        if "tokenizer" in stop.summary and "embedding" in stop.summary:
            return f"refused: {stop.summary}"
        raise
    raise Fail(
        "a token past the end of the embedding was looked up without an error",
        fault="token-out-of-range",
    )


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
    """torch.utils.data and torchdata deliver each row once and intact.

    From https://github.com/dotnet/TorchSharp/issues/405 and its question of which loaders to
    follow. With its defaults, a loader stops at None or at ragged lists, silently transposes lists
    of equal length, and repeats a stream for each worker. A target should deliver each row once and
    intact, or refuse it by number. torchdata's loader is tried too, where it is installed.
    """
    trial = cell.trial()
    few = replace(trial, train=trial.train[:32], eval=trial.eval[:1])
    guarded = _trained_model(cell, few, "unbatchable-features").encoder.guards.loader
    loaders = {"torch.utils.data": "DataLoader"}
    if importlib.util.find_spec("torchdata"):
        loaders["torchdata.stateful_dataloader"] = "StatefulDataLoader"
    passed, failed = {}, {}
    for module, name in loaders.items():
        try:
            with cell.under_test():
                passed[module] = _load_rows(
                    cell, getattr(importlib.import_module(module), name), guarded
                )
        except Fail as failure:
            failed[module] = failure
    if failed:
        first = next(iter(failed.values()))
        first.detail = "; ".join(filter(None, [first.detail, f"in {' and '.join(failed)}"]))
        raise first
    return "; ".join(f"{module}: {result}" for module, result in passed.items())


def _load_rows(cell: Cell, loader: Any, guarded: bool) -> str:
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


def _trained_model(cell: Cell, trial: Trial, fault: str) -> Trained:
    """Train on clean rows, for a scenario that goes on to provoke ``fault`` in the model."""
    cell.suspect("fails-on-clean-data")
    model: Trained = cell.train(trial.train, trial.eval).model
    cell.suspect(fault)
    return model
