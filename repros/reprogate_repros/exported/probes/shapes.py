"""The inputs and outputs that a model declares, and the shapes that it really takes and gives."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from reprogate import Cell, Finding
from reprogate_repros.exported.model import ENCODER, OTHER, Model
from reprogate_repros.exported.problems import InferenceError, Seen, Unusable
from reprogate_repros.exported.session import RUNTIME_VERSION, Array, element_type

_HEADS = {ENCODER: "an encoder with no head", OTHER: "a head of none of the four tasks"}
_TRACED = (
    "The axis is declared dynamic, but tracing took a size for a constant. Look for int(), len() "
    "or .item() on a shape, or a loop over rows, and export again."
)
_SQUEEZE = "Give squeeze() its axis: without one it also removes a batch of one row."
_DECLARE = "Export again, with a dynamic name for each axis that varies, and for no other."


def probe_shapes(cell: Cell, model: Model) -> Seen:
    """Any number of rows and of tokens works, and the outputs have the shapes that they declare."""
    session = model.session
    rows, length = session.size
    failures = {"batch": model.rows_failure, "sequence": model.length_failure}
    for axis, (name, failure) in enumerate(failures.items()):
        summary = f"the {name} axis is fixed at {session.size[axis]}"
        if session.declared_size(axis):
            yield Finding("model-axis-fixed", summary)
        elif failure:
            summary += ", though declared dynamic"
            yield Finding("model-axis-fixed", summary, _TRACED, evidence=[failure])
    if model.single_row_failure and not model.rows_failure:
        summary = "it fails on a batch of one row"
        yield Finding("output-shape", summary, _SQUEEZE, evidence=[model.single_row_failure])
    for count, tokens in ((rows + 1, length - 3), (1, length + 5)):
        feed = model.batch([model.tokens.filled(max(tokens, 2))] * model.rows_or(count))
        try:
            outputs = session.call(feed)
        except InferenceError as crash:
            summary = "it works at only some lengths"
            yield Finding("model-axis-fixed", summary, _TRACED, evidence=[str(crash)])
            continue
        for name, values in outputs.items():
            if hasattr(values, "shape"):
                yield from _check_output(model, name, values.shape, feed["ids"].shape)
        model.run(feed)  # it refuses an output for each token that has a fixed length


def _check_output(model: Model, name: str, shape: tuple[int, ...], size: tuple[int, ...]) -> Seen:
    inputs = model.session.inputs.values()
    symbols: dict[object, object] = {
        axis: n for each in inputs for axis, n in zip(each.shape, size) if isinstance(axis, str)
    }
    declared, usual = model.graph.output_shapes.get(name), model.outputs[name].shape
    if len(shape) != len(usual):
        detail = (
            f"{list(shape)} for a batch of {size[0]}, and {list(usual)} for {model.session.size[0]}"
        )
        summary = f"{name} loses an axis for a single row"
        yield Finding("output-shape", summary, _SQUEEZE, evidence=[detail])
    elif declared is not None:
        wanted = [symbols.get(axis, axis) for axis in declared]
        wrong = any(isinstance(w, int) and 0 < w != n for w, n in zip(wanted, shape))
        if wrong or len(wanted) != len(shape):
            axes = ", ".join(str(axis or "?") for axis in declared)
            summary = f"{name} does not have its declared shape, [{axes}]"
            feed = _larger_batch(model)
            found = model.session.call(feed)[name].shape
            detail = f"it is {list(found)} for ids of {list(feed['ids'].shape)}"
            yield Finding("output-shape", summary, _DECLARE, evidence=[detail])


def _larger_batch(model: Model) -> dict[str, Array]:
    """Make a batch with more rows and tokens than the one known to work, where those may vary."""
    rows, length = model.session.size
    return model.batch([model.tokens.filled(length + 5)] * model.rows_or(rows + 1))


def probe_loads(cell: Cell, model: Model) -> Seen:
    """The files load. Also describes each input and output, and what a caller must allocate."""
    graph, session = model.graph, model.session
    head = _HEADS.get(model.head, f"a {model.head} head of {model.width}")
    precision = "quantized" if graph.precision == "quantized" else f"{graph.precision} precision"
    about = f"{head}, {precision}, IR version {graph.ir_version}, opset {graph.opset}"
    buffers = _buffers(model)
    inputs = [_describe(each, each.shape) for each in session.inputs.values()]
    outputs = [
        _describe(each, graph.output_shapes.get(name) or each.shape) | {"allocate": buffers[name]}
        for name, each in session.outputs.items()
    ]
    cell.model.interfaces.append(
        {"file": model.name, "about": about, "inputs": inputs, "outputs": outputs}
    )
    yield f"run by ONNX Runtime {RUNTIME_VERSION}"
    try:
        model.folder.settings("config.json", required=True)
    except Unusable as absent:
        yield absent.finding


def _describe(tensor: Any, shape: Sequence[object]) -> dict[str, object]:
    return {"name": tensor.name, "type": element_type(tensor), "shape": [s or "?" for s in shape]}


def _buffers(model: Model) -> dict[str, str]:
    """Return each output's real shape. An axis is named if it follows the input in another run."""
    first, second, sizes = model.outputs, model.outputs, [model.session.size] * 2
    with contextlib.suppress(InferenceError):
        feed = _larger_batch(model)
        second, sizes[1] = model.session.call(feed), feed["ids"].shape
    named = {(a, b): word for a, b, word in zip(*sizes, ("rows", "tokens"))}
    named[sizes[0][0] * sizes[0][1], sizes[1][0] * sizes[1][1]] = "rows * tokens"

    def describe(name: str) -> str:
        if not hasattr(first[name], "shape"):
            return ""
        pairs = zip(first[name].shape, second[name].shape)
        axes = [str(a) if a == b else named.get((a, b), "?") for a, b in pairs]
        shape = f"{first[name].dtype}[{', '.join(axes)}]"
        return shape if axes else f"{shape}, a scalar: not [1]"

    return {name: describe(name) for name in first}
