"""Faults of the training loop: parameters that stand still, and gradients that outlive a step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reprogate import Detector, Finding, Process, Recording, events
from reprogate_repros.detectors import listed, training_processes

_ENOUGH = 4  # passes or steps; fewer may be a dry run
_VANISHED = 1e-6  # a rate below this share of its peak counts as zero

_Evidence = Iterator[tuple[str, events.Stack]]


def not_updated(recording: Recording) -> Iterator[Finding]:
    rules = (_idle_optimizers, _rebuilt_layers, _still_parameters, _cut_off_embeddings, _discarded)
    for process in training_processes(recording):
        for rule in rules:
            for evidence, stack in rule(process):
                message = "parameters are not updated"
                yield recording.finding("parameters-not-updated", message, evidence, stack)


def not_cleared(recording: Recording) -> Iterator[Finding]:
    for process in training_processes(recording):
        reuses = Counter(step.stack for step in process.events(events.Step) if step.reuses_gradient)
        count = sum(reuses.values())
        if count > 1:  # once is a seam between two loops that clear at different times
            message = "gradients are not cleared between steps"
            evidence = f"{count} steps used gradients that the step before had used"
            yield recording.finding("gradients-not-cleared", message, evidence, next(iter(reuses)))


@dataclass
class _Steps:
    """The steps of one optimizer."""

    first: events.Step
    count: int = 0
    idle: int = 0  # those at a rate of zero
    peak_rate: float = 0.0
    had_gradients: bool = False
    had_trainable: bool = False


def _idle_optimizers(process: Process) -> _Evidence:
    optimizers: dict[int | None, _Steps] = {}
    for step in process.events(events.Step):
        steps = optimizers.setdefault(step.optimizer, _Steps(step))
        steps.count += 1
        steps.had_gradients |= step.had_gradients
        steps.had_trainable |= step.trainable > 0
        if step.rate is not None:
            steps.peak_rate = max(steps.peak_rate, step.rate)
            steps.idle += step.rate <= steps.peak_rate * _VANISHED
    fed = {each.optimizer for each in process.events(events.GradientReached)}
    has_passes = any(process.events(events.Backward))
    any_trains = any(each.had_gradients for each in optimizers.values())
    for number, steps in optimizers.items():
        without = f"none of {steps.count} steps had gradients"
        if steps.count < _ENOUGH:
            continue
        if steps.had_gradients:
            if steps.idle > steps.count / 2:
                evidence = f"the learning rate was zero in {steps.idle} of {steps.count} steps"
                yield evidence, steps.first.stack
        elif not (steps.had_trainable or any_trains):
            yield f"{without}, since no parameter of the optimizer requires any", steps.first.stack
        elif not has_passes:
            yield f"{without}, which were never computed", steps.first.stack
        elif number in fed:
            yield f"{without}, which were cleared after the backward pass", steps.first.stack
        elif not (fed or any_trains):
            yield f"{without}, since the loss is detached from the model", steps.first.stack


def _rebuilt_layers(process: Process) -> _Evidence:
    """A line that makes a new layer for one pass after another, which no optimizer can know."""
    built: dict[int, events.Stack] = {}
    passes_of: dict[events.Stack, set[int]] = {}
    passes = 0
    for event in process.events(events.LayerBuilt, events.GradientReached, events.Backward):
        if isinstance(event, events.Backward):
            passes += 1
        elif isinstance(event, events.LayerBuilt):
            built[event.parameter] = event.stack
        elif isinstance(event, events.GradientReached):
            is_ownerless = event.optimizer is None and event.parameter in built
            if is_ownerless:
                passes_of.setdefault(built[event.parameter], set()).add(passes)
    for stack, numbers in passes_of.items():
        if any(numbers.issuperset(range(first, first + _ENOUGH)) for first in numbers):
            yield "a layer is built anew for each batch, so it never learns", stack


def _still_parameters(process: Process) -> _Evidence:
    stepped: set[int] = set()
    steps = 0
    for step in process.events(events.Step):
        stepped.update(step.first_stepped)
        steps += 1
    looks: Counter[int] = Counter()
    changed: set[int] = set()
    for look in process.events(events.Unstepped):
        looks.update(look.parameters)
        changed.update(look.changed)
    unstepped = {number for number, count in looks.items() if count >= _ENOUGH} - stepped
    if unstepped & changed:  # in a loop by hand, one with a tiny gradient may rightly stay as it is
        return
    still = [each for each in process.events(events.GradientReached) if each.parameter in unstepped]
    if still and not steps:
        passes = sum(1 for _ in process.events(events.Backward))
        yield f"{passes} backward passes, and no step", still[0].stack
    still = [each for each in still if each.name or each.is_parameter]  # and not an input
    if not still:
        return
    built = {each.optimizer: each.stack for each in process.events(events.OptimizerBuilt)}
    for each in still:
        if each.optimizer is not None:
            yield f"the optimizer of {_listed(still)} never takes a step", built[each.optimizer]
            return
    stack = list(built.values())[-1] if built else still[0].stack
    yield f"no optimizer holds {_listed(still)}, though gradients reach them", stack


def _listed(parameters: Sequence[events.GradientReached]) -> str:
    return listed(
        sorted(p.name or f"an unregistered parameter of shape {p.shape}" for p in parameters)
    )


def _cut_off_embeddings(process: Process) -> _Evidence:
    steps_without: Counter[int] = Counter()
    for step in process.events(events.Step):
        if step.had_gradients:
            steps_without.update(step.without_gradient)
    reached = {each.parameter for each in process.events(events.GradientReached)}
    for lookup in process.events(events.Lookup):
        if steps_without[lookup.parameter] >= _ENOUGH and lookup.parameter not in reached:
            evidence = "the embedding is in the optimizer, but no gradient of the loss reaches it"
            yield evidence, lookup.stack


def _discarded(process: Process) -> _Evidence:
    """Gradients that are cleared before a step has used them, as by zero_grad in accumulation.

    Adversarial training discards passes too, but over the batch that it then learns from. A line
    that only measures gradients never leads to a step. A program that assigns gradients, as Opacus
    does, adds them up elsewhere.
    """
    used: Counter[events.Stack] = Counter()
    lost: Counter[events.Stack] = Counter()
    last: events.Backward | None = None
    steps = steps_until_last = 0
    for event in process.events(events.Backward, events.Step):
        if isinstance(event, events.Step):
            if event.assigns_gradient:
                return
            steps += 1
        elif isinstance(event, events.Backward) and event.fills_gradients:
            if last and None not in (event.batch, last.batch) and event.batch != last.batch:
                if steps > steps_until_last:
                    used[last.stack] += 1
                elif steps and event.found_cleared:  # a GradScaler skips the first steps
                    lost[last.stack] += 1
            last, steps_until_last = event, steps
    for stack, count in lost.items():
        if used[stack] and count >= max(_ENOUGH, used[stack] - 1):
            share = f"{count} of {count + used[stack]} batches"
            yield f"the gradients of {share} were cleared before a step had used them", stack


UPDATES = Detector("updates", not_updated, order=20, stage="weights")
CLEARING = Detector("gradient-clearing", not_cleared, order=30)
