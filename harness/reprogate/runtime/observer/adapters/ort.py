"""The adapters for ONNX Runtime: sessions that predict, and its training API."""

from __future__ import annotations

import os
import sys
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from reprogate.api import events
from reprogate.api.observation import Recorder
from reprogate.runtime.observer.rows import batches
from reprogate.runtime.observer.rows.arrays import feature_rows
from reprogate.runtime.observer.rows.batches import Fit, TokenReader, TokenRows
from reprogate.runtime.observer.rows.weights import WeightLog


def attach_sessions(sessions: Any, recorder: Recorder) -> None:
    reader = _Reader(recorder)

    def run(
        session: Any, output_names: Any = None, input_feed: Any = None, *_: Any, **__: Any
    ) -> Any:
        file = getattr(session, "_model_path", None)

        def after(outputs: Any) -> None:
            stack = recorder.stack()
            batch = (
                reader.batch(list(dict(input_feed).values()), outputs, stack) if outputs else None
            )
            if batch:
                batch.file = os.path.abspath(file) if file else ""
                recorder.record(batch, stack)

        return after

    recorder.wrap(sessions.Session, "run", run)


def attach_training(api: Any, recorder: Recorder) -> None:
    training = _Training(recorder)
    recorder.wrap(api.Module, "__call__", training.call)
    recorder.wrap(api.Module, "export_model_for_inferencing", training.export)
    recorder.at_end(training.finish)


class _Reader:
    """Tells ids, masks, features and labels apart by their shapes and types."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._tokens = TokenReader(recorder)

    def batch(
        self,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        stack: events.Stack,
        has_loss: bool = False,
    ) -> events.Batch | None:
        arrays = _arrays(inputs)
        if not arrays:
            return None
        whole = [each for each in arrays if each.ndim == 2 and each.dtype.kind in "iub"]
        ids = next((each for each in whole if each.max() > 1), None)
        first = arrays[0] if ids is None else ids
        count, batch = len(first), events.Batch([], at=time.time())
        tokens = None
        if ids is not None:
            tokens = _token_rows(ids, whole, batch)
            self._tokens.find_vocabularies(tokens, stack)
        elif first.dtype.kind in "OU":
            batch.rows = [
                self._recorder.digests.text(str(each)) for each in first.reshape(count, -1)[:, 0]
            ]
        elif first.ndim == 2:
            batch.rows = feature_rows(first, self._recorder.digests)
        else:
            return None
        for scores in _arrays(outputs):
            if scores.dtype.kind == "f" and 0 < scores.ndim <= 3 and len(scores) == count:
                sizes = [] if tokens is None else [int(first.max())]
                size = next((each for each in sizes if 20 < each < scores.shape[-1]), None)
                batches.read_outputs(batch, scores, "", size and scores.shape[-1])
                break
        if has_loss and arrays[-1] is not first:
            _read_labels(batch, arrays[-1], count)
        elif batch.outputs:
            batch.nearby = batches.labels_nearby(batch, count, "")
        if tokens:
            self._tokens.read(tokens, batch, stack)
        return batch


def _arrays(values: Sequence[Any]) -> list[Any]:
    kind = sys.modules["numpy"].ndarray
    return [each for each in values if isinstance(each, kind) and each.size and each.ndim]


def _token_rows(ids: Any, whole: Sequence[Any], batch: events.Batch) -> TokenRows:
    tokens = TokenRows([ids.tolist()])
    for each in whole:
        if each.shape == ids.shape and each.max() == 1:
            is_mask = tokens.mask is None and (each[:, 0].any() or each[:, -1].all())
            batch.inputs.append("mask" if is_mask else "segments")
            if is_mask:
                tokens.mask = each.astype(int).tolist()
    return tokens


def _read_labels(batch: events.Batch, labels: Any, count: int) -> None:
    """The loss is in the graph, and its labels are the last input."""
    if labels.dtype.kind in "iu" and labels.size == count:
        batch.task = batches.SINGLE
    highest = batch.outputs or (int(labels.max()) + 1 if batch.task else labels.shape[-1])
    batch.labels = batches.read_labels(labels, count, batch.task, highest)


class _Training:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._reader, self._weights = _Reader(recorder), WeightLog(recorder)
        self._fits: weakref.WeakKeyDictionary[Any, Fit] = weakref.WeakKeyDictionary()
        self._open: list[Fit] = []

    def call(self, module: Any, *inputs: Any) -> Callable[[Any], None]:
        if module not in self._fits:
            self._fits[module] = Fit(self._recorder, self._state(module))
            self._open.append(self._fits[module])

        def after(result: Any) -> None:
            stack = self._recorder.stack()
            outputs = result if isinstance(result, tuple) else (result,)
            batch = self._reader.batch(inputs, outputs, stack, has_loss=True)
            if result is None or batch is None:
                return
            if module.training:
                self._fits[module].add(batch, stack)
            else:
                batch.state = self._settled(module)
                self._recorder.record(batch, stack)

        return after

    def export(self, module: Any, inference_model_uri: Any = "", *_: Any, **__: Any) -> None:
        state = self._settled(module) or self._state(module)
        self._recorder.record(
            events.Saved(state, os.path.abspath(inference_model_uri), time.time())
        )

    def finish(self) -> None:
        for module in list(self._fits):
            self._settled(module)
        for fit in self._open:
            if fit.batches:
                fit.reach(None)

    def _settled(self, module: Any) -> int | None:
        fit = self._fits.get(module)
        if fit and fit.batches:
            fit.reach(self._state(module))
        return fit.state if fit else None

    def _state(self, module: Any) -> int:
        named = ((n, each.data, each.requires_grad) for n, each in module._state.parameters)
        return self._weights.record("Module", named)
