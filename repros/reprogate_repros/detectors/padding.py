"""Padding that reaches a model's output."""

from __future__ import annotations

from collections.abc import Iterator

from reprogate import Detector, Finding, Recording, Skip, events
from reprogate_repros.detectors import training_processes


def not_masked(recording: Recording) -> Iterator[Finding]:
    trials = list(recording.events(events.PaddingTrial))
    for trial in sorted(trials, key=lambda each: each.training):
        if trial.change > trial.rounding:
            first, second = trial.widths
            one = "alone and padded" if first == trial.tokens else f"padded to {first} and"
            when = "training" if trial.training else "evaluation"
            evidence = (
                f"in {when}, a row of {trial.tokens} tokens, {one} to {second}, "
                f"gives outputs {trial.change:.2g} apart"
            )
            message = "padding changes the model's output"
            yield recording.finding("padding-not-masked", message, evidence, trial.stack)
    training_processes(recording)
    if not trials:
        raise Skip("no module was seen to take token ids that are padded at the end")
    for training in (False, True):
        failures = [each.failure for each in trials if each.training == training]
        if failures and all(failures):
            raise Skip(f"a batch could not be run with other padding: {failures[0]}")


PADDING = Detector("padding", not_masked, order=70, stage="output")
