"""A whole plugin: a scenario that provokes one fault, and an adapter and a detector for another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reprogate import (
    Adapter,
    Cell,
    Detector,
    Fault,
    Finding,
    Recorder,
    Recording,
    Row,
    Skip,
    events,
    scenario,
)

PADDED = Fault(
    "padded-label",
    cause="'billing ' and 'billing' were taken for two classes.",
    fix="Strip labels when reading them.",
)
REFITTED = Fault(
    "vectorizer-refitted",
    cause="A vectorizer was fitted again, so its columns no longer mean the words that they did.",
    fix="Call transform, and not fit_transform, on the rows to predict.",
)


@scenario("padded-labels", faults=["padded-label"])
def padded_labels(cell: Cell) -> str:
    """Labels with a space after them."""
    return cell.judge(cell.trial().poisoned(lambda row: Row(row.text, f"{row.label} "), rows=64))


@dataclass
class Fitted(events.Event):
    words_before: int
    words: int


def attach(text: Any, recorder: Recorder) -> None:
    """Runs inside the user's program, once that has imported the module."""

    def before(vectorizer: Any, *_: Any, **__: Any) -> Any:
        words_before = len(getattr(vectorizer, "vocabulary_", ()))

        def after(result: Any) -> None:
            if result is not None:
                recorder.record(Fitted(words_before, result.shape[1]))

        return after

    recorder.wrap(text.CountVectorizer, "fit_transform", before)


def detect(recording: Recording) -> Iterator[Finding]:
    """Runs outside it, once it has ended."""
    fits = list(recording.events(Fitted))
    if not fits:
        raise Skip("no vectorizer of scikit-learn was fitted")
    for fit in fits:
        if fit.words_before:
            evidence = f"it had {fit.words_before} words, and now has {fit.words}"
            yield recording.finding(
                REFITTED.id, "a vectorizer is fitted twice", evidence, fit.stack
            )


VECTORIZERS = Adapter("vectorizers", "sklearn.feature_extraction.text", attach)
REFITTING = Detector("refitting", detect)
