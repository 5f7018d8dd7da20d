"""Faults of the loss: a value that is not finite, and scores of the wrong kind."""

from __future__ import annotations

import math
from collections.abc import Iterator

from reprogate import Detector, Finding, Recording, Skip, events
from reprogate_repros.detectors import training_processes

_NOT_FINITE = "non-finite-loss", "the loss is not finite"


def not_finite(recording: Recording) -> Iterator[Finding]:
    for process in recording.processes:
        for number, backward in enumerate(process.events(events.Backward), 1):
            loss = backward.loss or 0.0
            # A GradScaler overflows a half-precision loss on purpose, and then skips the step.
            if math.isnan(loss) or (math.isinf(loss) and not backward.is_half):
                evidence = f"it is {loss} in backward pass {number}"
                yield recording.finding(*_NOT_FINITE, evidence, backward.stack)
                return
    if recording.losses:
        yield Finding(*_NOT_FINITE, evidence=["it printed such a loss"])
    training_processes(recording)


def wrong_scores(recording: Recording) -> Iterator[Finding]:
    losses = list(recording.events(events.Loss))
    for loss in losses:
        if loss.source.startswith(("Softmax", "Sigmoid")):
            given = f"the output of a {loss.source[:7].lower()}"
        elif loss.sums_to_one:
            given = "rows that each sum to 1"
        else:
            continue
        wanted = "log-probabilities" if loss.function == "nll_loss" else "logits"
        evidence = f"{loss.function} takes {wanted}, and got {given}"
        message = "the loss is given probabilities"
        yield recording.finding("softmax-before-loss", message, evidence, loss.stack)
    for loss in losses:
        # A weighted or focal loss is never above 0, and ends in no linear layer.
        is_linear = loss.source.startswith(("Addmm", "Mm"))
        if loss.function == "nll_loss" and is_linear and loss.highest > 0:
            message = "the loss is given raw scores for log-probabilities"
            evidence = "nll_loss got the output of a linear layer"
            yield recording.finding("log-softmax-missing", message, evidence, loss.stack)
    if not losses:
        training_processes(recording)
        raise Skip("the loss is none of torch's cross-entropies")


# A loss that is not finite explains other faults, so it comes first.
FINITE_LOSS = Detector("finite-loss", not_finite, order=10)
LOSS_INPUT = Detector("loss-input", wrong_scores, order=40)
