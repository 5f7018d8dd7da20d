"""A trial of whether padding reaches a model's output.

A batch that the model has just got is run again with two amounts of padding, and a masked model
gives the same output for both. Both amounts are generous, so that a convolution has windows of
padding alone in each, and its maximum stays the same. A model with no convolution is then run with
no padding at all, which shows an inverted mask, or one that is missing after a packed layer.
"""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reprogate.api.events import PaddingTrial, Stack
from reprogate.api.observation import Recorder
from reprogate.runtime.observer.adapters.torch.forking import EXACT, ModelCopy, try_in_fork
from reprogate.runtime.observer.adapters.torch.tensors import map_tensors
from reprogate.system.throwaway import NoAnswer

_LATE_PASS = 24  # training is tried again from here: new weights may hide what padding does
_MOST_TRIALS = 6
_MOST_BATCHES = 20  # that are searched for padding, for one trial
_GENEROUS = 8  # tokens of padding


@dataclass
class TokenBatch:
    """A call of a model, and the token ids that its first embedding got."""

    model: Any
    arguments: tuple[Any, dict[str, Any]]
    ids: Any
    padding_id: int | None  # as the embedding declares it


class _Layout(NamedTuple):
    """Where a batch's padding lies."""

    axis: int  # of the tokens, in the ids
    row: int  # the one with the most padding
    length: int  # of that row, without its padding
    longest: int
    longest_row: int


class Padding:
    """Chooses the batches: two in training, and one for each line that predicts."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._searched: Counter[object] = Counter()
        self._trials = 0

    def consider(self, batch: TokenBatch, training: bool, passes: int, stack: Stack) -> None:
        occasion = (type(batch.model).__name__, passes >= _LATE_PASS) if training else stack
        if not passes or self._trials >= _MOST_TRIALS or self._searched[occasion] >= _MOST_BATCHES:
            return
        self._searched[occasion] += 1
        layouts = list(_layouts(batch))
        if layouts:
            self._searched[occasion] = _MOST_BATCHES
            self._trials += 1
            try:
                trial = PaddingTrial(training, **_try_in_fork(batch, layouts))
            except NoAnswer as reason:
                trial = PaddingTrial(training, str(reason))
            self._recorder.record(trial, stack)


def _layouts(batch: TokenBatch) -> Iterator[_Layout]:
    """Yield each reading of the ids in which rows end in padding: rows first, or tokens."""
    if batch.ids.shape[0] == batch.ids.shape[1]:
        return
    for axis, ids in ((1, batch.ids), (0, batch.ids.t())):
        rows, width = ids.tolist(), ids.shape[1]
        ends = Counter(row[-1] for row in rows)
        filler = batch.padding_id if batch.padding_id in ends else ends.most_common(1)[0][0]
        lengths = [_length(row, filler) for row in rows]
        only_at_ends = all(filler not in row[:length] for row, length in zip(rows, lengths))
        # A closing token such as [SEP] ends rows too, but it never repeats.
        repeats = sum(length < width - 1 for length in lengths) > 1
        padded = [(length, row) for row, length in enumerate(lengths) if 0 < length < width]
        if padded and (filler == batch.padding_id or (only_at_ends and repeats)):
            (length, row), longest = min(padded), max(lengths)
            yield _Layout(axis, row, length, longest, lengths.index(longest))


def _length(row: list[int], filler: int | None) -> int:
    length = len(row)
    while length and row[length - 1] == filler:
        length -= 1
    return length


def _try_in_fork(batch: TokenBatch, layouts: list[_Layout]) -> Any:
    def trial(model: ModelCopy, inputs: Any) -> dict[str, Any]:
        return _Trial(model).run(replace(batch, arguments=inputs[0], ids=inputs[1]), layouts)

    return try_in_fork(batch.model, (batch.arguments, batch.ids), trial)


class _Trial:
    """Runs in the fork."""

    def __init__(self, model: ModelCopy) -> None:
        self._torch = sys.modules["torch"]
        self._model = model
        self._failures: list[str] = []
        model.eval()

    def run(self, batch: TokenBatch, layouts: list[_Layout]) -> dict[str, Any]:
        """Return the fields of a ``PaddingTrial``."""
        for layout in layouts:
            # Two rows are far cheaper. Any doubt is settled on the whole batch.
            result = self._compare(*_two_rows(batch, layout))
            if result is None or result["change"] > result["rounding"]:
                result = self._compare(batch, layout)
            if result is not None:
                return result
        return {"failure": (*self._failures, "its rows leave no room for more padding")[0]}

    def _compare(self, batch: TokenBatch, layout: _Layout) -> dict[str, Any] | None:
        """Measure how padding moves the output. Return ``None`` if that cannot be told."""
        width = batch.ids.shape[layout.axis]
        wider = (width + _GENEROUS, width + 2 * _GENEROUS)
        narrower = (max(layout.longest, layout.length + _GENEROUS), width)
        for first, second in (wider, narrower):  # a table of positions may allow no more width
            if first >= second:
                break
            try:
                once, again, other = (
                    self._output(batch, layout, w) for w in (first, first, second)
                )
            except Exception as error:  # the model is the user's, and may raise anything
                self._failures.append(f"the model raised {type(error).__name__}")
                continue
            if not once.equal(again):  # dropout hides what padding does
                self._failures.append("the model's output varies from one call to the next")
                return None
            result = self._change(once, other, layout, first, second)
            if result["change"] > result["rounding"]:
                return result
            return self._compare_with_none(batch, layout) or result
        return self._compare_with_none(batch, layout)

    def _compare_with_none(self, batch: TokenBatch, layout: _Layout) -> dict[str, Any] | None:
        width, nn = batch.ids.shape[layout.axis], self._torch.nn
        if any(isinstance(each, (nn.Conv1d, nn.Conv2d)) for each in self._model.modules):
            return None
        with contextlib.suppress(Exception):
            padded = self._output(batch, layout, width)
            # A model that looks across the batch would differ whatever the padding.
            beside_others = self._output(batch, layout, width, others=layout.longest_row)
            control = self._change(padded, beside_others, layout, width, width)
            if control["change"] <= control["rounding"]:
                bare = self._output(batch, layout, layout.length, others=layout.row)
                return self._change(padded, bare, layout, layout.length, width)
        return None

    def _change(self, one: Any, other: Any, layout: _Layout, *widths: int) -> dict[str, Any]:
        return {
            "tokens": layout.length,
            "widths": widths,
            "change": float((one - other).abs().max()),
            "rounding": self._model.tolerance * max(float(one.abs().max()), 1),
        }

    def _output(
        self, batch: TokenBatch, layout: _Layout, width: int, others: int | None = None
    ) -> Any:
        """Run the batch at another width, and return the output for the row with the most padding.

        Copies of the row ``others`` take the place of the rest, up to that row's own place. Later
        ones are copies of the row itself, so that a batch that was sorted by length stays so.
        """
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
            return self._torch.cat([tensor[:, :width], filler], 1)

        output = self._model.output(map_tensors(resized, batch.arguments))
        if len(output) != rows:
            raise ValueError("the output has no entry for each row")
        row = output[layout.row].double()
        if output.dim() > 2 and len(row) == width:
            row = row[: layout.length]
        # Near 0 and 1, a probability hides a change that its logit shows.
        if row.numel() > 1 and row.min() >= 0 and abs(row.sum() - 1) < EXACT:
            return row.clamp_min(1e-30).log()
        return row


def _two_rows(batch: TokenBatch, layout: _Layout) -> tuple[TokenBatch, _Layout]:
    """Keep only the row with the most padding and the longest, in their order."""
    rows, tokens = batch.ids.shape[1 - layout.axis], batch.ids.shape[layout.axis]
    kept = sorted({layout.row, layout.longest_row})

    def cut(tensor: Any) -> Any:
        if tuple(tensor.shape[:2]) == (tokens, rows):
            return tensor[:, kept]
        return tensor[kept] if tensor.dim() and len(tensor) == rows else tensor

    fewer = replace(batch, arguments=map_tensors(cut, batch.arguments), ids=cut(batch.ids))
    row, longest_row = kept.index(layout.row), kept.index(layout.longest_row)
    return fewer, layout._replace(row=row, longest_row=longest_row)
