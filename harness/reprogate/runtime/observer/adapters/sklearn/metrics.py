"""What scikit-learn's metrics of classification are given."""

from __future__ import annotations

import functools
import time
from typing import Any

from reprogate.api import events
from reprogate.api.observation import Recorder
from reprogate.runtime.observer.adapters.sklearn.values import label_code, labels_in

_METRICS = (
    *("accuracy_score", "balanced_accuracy_score", "f1_score", "precision_score", "recall_score"),
    *("precision_recall_fscore_support", "classification_report", "confusion_matrix"),
    "matthews_corrcoef",
)


def attach(metrics: Any, recorder: Recorder) -> None:
    running: list[str] = []  # one metric calls another

    def before(name: str, y_true: Any = None, y_pred: Any = None, *_: Any, **options: Any) -> Any:
        if running:
            return None
        running.append(name)

        def after(result: Any) -> None:
            running.clear()
            if result is None or options.get("sample_weight") is not None:
                return
            labels, predictions = (labels_in(_plain(y), recorder.digests) for y in (y_true, y_pred))
            if labels and predictions:
                event = events.Scored(name, labels, predictions, time.time())
                event.names = _names(options, [*labels, *predictions], recorder)
                recorder.record(event)

        return after

    for name in _METRICS:
        recorder.wrap(metrics, name, functools.partial(before, name))


def _plain(values: Any) -> Any:
    return values.tolist() if type(values).__name__ == "Tensor" else values


def _names(options: dict[str, Any], seen: list[Any], recorder: Recorder) -> list[tuple[int, int]]:
    """Pair a report's ``target_names`` with the numbers that they stand for."""
    names, labels = options.get("target_names"), options.get("labels")
    if names is None or not all(type(each) is int and each < len(names) for each in seen):
        return []
    labels = sorted(set(seen)) if labels is None else labels_in(list(labels), recorder.digests)
    return [(n, label_code(str(name), recorder.digests)) for n, name in zip(labels or (), names)]
