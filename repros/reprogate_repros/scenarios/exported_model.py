"""Probes of an exported model: one cell each for a ``model`` target, and together as ``verify``.

What ships is an ONNX file with a tokenizer. Two founding threads are about its output shapes
(https://github.com/microsoft/onnxruntime/issues/18816) and its tokenizing
(https://github.com/dotnet/TorchSharp/issues/405).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from reprogate import Cell, Scenario, Skip, scenario


def _declare(
    name: str, *faults: str, data: Any = "generated"
) -> Callable[[Callable[[Cell], str]], Scenario]:
    return scenario(
        f"model-{name}",
        faults=faults,
        model=True,
        data=data,
        requires=["onnxruntime", "numpy", "tokenizers"],
        install="Run: pip install onnxruntime tokenizers",
        environments={"ready-onnx-serving": ["onnxruntime==1.26.0", "tokenizers==0.23.3"]},
    )


def _run(cell: Cell, probe: str) -> str:
    with cell.under_test():
        from reprogate_repros.exported.probing import run_probe
    return run_probe(cell, probe)


@_declare("loads", "model-file-unreadable", "model-version-unsupported", "model-does-not-load")
def model_loads(cell: Cell) -> str:
    """The model, its tokenizer and its config load in this ONNX Runtime."""
    return _run(cell, "shapes:probe_loads")


@_declare("shapes", "model-axis-fixed", "output-shape")
def model_shapes(cell: Cell) -> str:
    """Batches of other sizes: no axis is fixed, and outputs have their declared shapes."""
    return _run(cell, "shapes:probe_shapes")


@_declare("inputs", "padding-not-masked", "model-inputs-swapped", "frozen-by-tracing")
def model_inputs(cell: Cell) -> str:
    """Each input alone is changed: every word counts, and padding does not."""
    return _run(cell, "inputs:probe_inputs")


@_declare("stability", "dropout-in-evaluation", "unstable-predictions")
def model_stability(cell: Cell) -> str:
    """One row again, without the optimiser, and among other rows."""
    return _run(cell, "inputs:probe_stability")


@_declare("tokenizer", "tokenizer-does-not-fit", "token-out-of-range")
def model_tokenizer(cell: Cell) -> str:
    """The tokenizer's size, special tokens and casing fit the model."""
    return _run(cell, "settings:probe_tokenizer")


@_declare("labels", "label-maps-conflict", "head-size-mismatch", "wrong-model-head")
def model_labels(cell: Cell) -> str:
    """The label maps agree with each other, and with the head."""
    return _run(cell, "settings:probe_labels")


@_declare("texts", "non-finite-output", "model-crashes", "sequence-too-long")
def model_texts(cell: Cell) -> str:
    """Empty, awkward and very long texts."""
    return _run(cell, "texts:probe_texts")


@_declare("predictions", "model-misses-labels", "classes-swapped", "precision-loss", data="sample")
def model_predictions(cell: Cell) -> str:
    """Predictions are right, and stay the same across variants, runtimes and devices."""
    return _run(cell, "predictions:probe_predictions")


@_declare("source", "export-differs", "tokenizer-mismatch", "precision-loss", data="sample")
def model_source(cell: Cell) -> str:
    """From raw text to label, the export does what its torch source does."""
    if cell.model.source is None:
        raise Skip("another model's weights, vocabulary or order of labels, with no source given")
    return _run(cell, "source:probe_source")
