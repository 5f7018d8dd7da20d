"""Padding that reaches a model's output, found by experiment once the program has ended.

A batch that the model really got is run again with two amounts of padding, and a masked model gives
the same output for both. Both amounts are generous, so that a convolution has windows of padding
alone in each, and its maximum stays the same. A model with no convolution is then run with no
padding at all, which shows an inverted mask, or one that is missing after a packed recurrent layer.
"""

from __future__ import annotations

import contextlib
import io
import sys
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .findings import Finding, Stack
from .tensors import is_tensor, map_tensors, tensors_in

_KEPT = 3  # batches; the very last is often a single row with no padding
_GENEROUS = 8  # tokens of padding
_EXACT = 1e-4  # the share of the output's size by which rounding can move it
_COARSE = 5e-2  # the same in half precision, or on a GPU, which may multiply in it


@dataclass
class Batch:
    """A call of a model, and the token ids that its first embedding got."""

    model: Any
    arguments: tuple[Any, dict[str, Any]]
    ids: Any
    padding_id: int | None  # as the embedding declares it
    stack: Stack


class _Layout(NamedTuple):
    """Where a batch's padding lies."""

    axis: int  # of the tokens, in the ids
    row: int  # the one with the most padding
    length: int  # of that row, without its padding
    longest: int
    longest_row: int


class Padding:
    def __init__(self) -> None:
        self._batches: dict[bool, deque[Batch]] = {}

    def keep(self, batch: Batch, training: bool) -> None:
        self._batches.setdefault(training, deque(maxlen=_KEPT)).append(batch)

    def findings(self) -> Iterator[Finding]:
        """Run the experiments. They leave the models in evaluation mode."""
        for training, batches in sorted(self._batches.items()):
            trials = ((batch, layout) for batch in batches for layout in _layouts(batch))
            for batch, layout in trials:
                # Two rows are far cheaper. Any doubt is settled on the whole batch.
                passes = _experiment(*_two_rows(batch, layout)) == ""
                moved = "" if passes else _experiment(batch, layout)
                if moved:
                    when = "training" if training else "evaluation"
                    yield Finding("padding-not-masked", f"in {when}, {moved}", batch.stack)
                if moved is not None:
                    break


def _layouts(batch: Batch) -> Iterator[_Layout]:
    """Yield each reading of the ids in which rows end in padding: rows first, or tokens."""
    if batch.ids.shape[0] == batch.ids.shape[1] or not batch.ids.numel():
        return
    for axis, ids in ((1, batch.ids), (0, batch.ids.t())):
        rows = ids.tolist()
        ends = Counter(row[-1] for row in rows)
        filler = batch.padding_id if batch.padding_id in ends else ends.most_common(1)[0][0]
        lengths = [
            max((at for at, id in enumerate(row, 1) if id != filler), default=0) for row in rows
        ]
        only_at_ends = all(filler not in row[:length] for row, length in zip(rows, lengths))
        # A closing token such as [SEP] ends rows too, but it never repeats.
        repeats = sum(length < len(rows[0]) - 1 for length in lengths) > 1
        padded = [(n, row) for row, n in enumerate(lengths) if 0 < n < len(rows[0])]
        if padded and (filler == batch.padding_id or (only_at_ends and repeats)):
            (length, row), longest = min(padded), max(lengths)
            yield _Layout(axis, row, length, longest, lengths.index(longest))


def _two_rows(batch: Batch, layout: _Layout) -> tuple[Batch, _Layout]:
    """Keep only the row with the most padding and the longest, in their order."""
    rows, tokens = batch.ids.shape[1 - layout.axis], batch.ids.shape[layout.axis]
    kept = sorted({layout.row, layout.longest_row})

    def cut(tensor: Any) -> Any:
        if tuple(tensor.shape[:2]) == (tokens, rows):
            return tensor[:, kept]
        return tensor[kept] if tensor.dim() and len(tensor) == rows else tensor

    with contextlib.suppress(Exception):  # the arguments may be of any class
        fewer = replace(batch, arguments=map_tensors(cut, batch.arguments), ids=cut(batch.ids))
        places = {"row": kept.index(layout.row), "longest_row": kept.index(layout.longest_row)}
        return fewer, layout._replace(**places)
    return batch, layout


def _experiment(batch: Batch, layout: _Layout) -> str | None:
    """Say how padding moved the output: nothing if it did not, and ``None`` if that is unknown."""
    width = batch.ids.shape[layout.axis]
    wider = (width + _GENEROUS, width + 2 * _GENEROUS)
    narrower = (max(layout.longest, layout.length + _GENEROUS), width)
    for first, second in (wider, narrower):  # a table of positions may allow no more width
        # The model is the user's, and may raise anything on a width that it was not made for.
        with contextlib.suppress(Exception), _replaying(batch.model) as tolerances:
            once, again, other = (_output(batch, layout, each) for each in (first, first, second))
            if first >= second or not once.equal(again):  # dropout hides what padding does
                return None
            widths = f"padded to {first} and to {second}"
            return _change(once, other, tolerances, layout, widths) or _unpadded(batch, layout)
    return None


def _unpadded(batch: Batch, layout: _Layout) -> str:
    """Say how the row's output moves when it has no padding at all."""
    torch, width = sys.modules["torch"], batch.ids.shape[layout.axis]
    convolutions = (torch.nn.Conv1d, torch.nn.Conv2d)
    if not any(isinstance(each, convolutions) for each in batch.model.modules()):
        with contextlib.suppress(Exception), _replaying(batch.model) as tolerances:
            padded = _output(batch, layout, width)
            # A model that looks across the batch would differ whatever the padding.
            control = _output(batch, layout, width, others=layout.longest_row)
            if not _change(padded, control, tolerances, layout, ""):
                bare = _output(batch, layout, layout.length, others=layout.row)
                return _change(padded, bare, tolerances, layout, f"alone and padded to {width}")
    return ""


def _change(one: Any, other: Any, tolerances: set[float], layout: _Layout, widths: str) -> str:
    change = float((one - other).abs().max())
    if not change > max(tolerances) * max(float(one.abs().max()), 1):
        return ""
    return f"a row of {layout.length} tokens, {widths}, gives outputs {change:.2g} apart"


@contextlib.contextmanager
def _replaying(model: Any) -> Iterator[set[float]]:
    """Prepare a model to run quietly. Yield a set that gains each precision's tolerance."""
    torch, tolerances = sys.modules["torch"], {_EXACT}

    def check_ids(module: Any, inputs: tuple[Any, ...]) -> None:
        if inputs and inputs[0].max() >= module.num_embeddings:
            raise IndexError  # on a GPU, the lookup would end in a device-side assert

    def note_precision(module: Any, inputs: object, output: Any) -> None:
        exact = (torch.float32, torch.float64)
        if is_tensor(output) and output.is_floating_point():
            tolerances.add(_EXACT if output.dtype in exact and output.is_cpu else _COARSE)

    with contextlib.ExitStack() as stack:
        for module in model.eval().modules():
            stack.enter_context(module.register_forward_hook(note_precision))
            if isinstance(module, torch.nn.Embedding):
                stack.enter_context(module.register_forward_pre_hook(check_ids))
            if "quantized" in type(module).__module__:
                tolerances.add(float("inf"))  # its scales follow the whole batch
        stack.enter_context(torch.no_grad())
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        yield tolerances


def _output(batch: Batch, layout: _Layout, width: int, others: int | None = None) -> Any:
    """Run the batch at another width, and give the output for the row with the most padding.

    Copies of the row ``others`` take the place of the rest, up to that row's own place. Later ones
    are copies of the row itself, so that a batch that was sorted by length stays so.
    """
    torch = sys.modules["torch"]
    rows, tokens = batch.ids.shape[1 - layout.axis], batch.ids.shape[layout.axis]

    def resized(tensor: Any) -> Any:
        if tuple(tensor.shape[:2]) == (tokens, rows):
            return resized(tensor.transpose(0, 1)).transpose(0, 1).contiguous()
        if others is not None and tensor.dim() and len(tensor) == rows:
            kept = [at <= others and at != layout.row for at in range(rows)]
            tensor = tensor[[others if each else layout.row for each in kept]]
        if tuple(tensor.shape[:2]) != (rows, tokens):
            return tensor
        # Whatever it is, ids or a mask, it continues as it does under the row's own padding.
        filler = tensor[layout.row, -1].expand(rows, max(width - tokens, 0), *tensor.shape[2:])
        return torch.cat([tensor[:, :width], filler], 1)

    positional, named = map_tensors(resized, batch.arguments)
    outputs = tensors_in(batch.model(*positional, **named))
    output = next(each for each in outputs if each.is_floating_point() and each.dim())
    if len(output) != rows:
        raise ValueError("the output has no entry for each row")
    row = output[layout.row].double()
    row = row[: layout.length] if output.dim() > 2 and len(row) == width else row
    # Near 0 and 1, a probability hides a change that its logit shows.
    is_probabilities = row.numel() > 1 and row.min() >= 0 and abs(row.sum() - 1) < _EXACT
    return row.clamp_min(1e-30).log() if is_probabilities else row
