"""Faults of a model's mode: dropout while it predicts, and none while it trains."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from reprogate import Detector, Finding, Process, Recording, events
from reprogate_repros.detectors import training_processes

_RECURRING = 2  # a call that comes again within so many backward passes, or one step, trains
_MONTE_CARLO = 4  # so many predictions for each input are sampling on purpose
_NOT_PREDICTING = {"__init__", "update_bn"}  # finding shapes; refreshing BatchNorm's statistics
_ENOUGH = 4  # steps


def dropout_in_evaluation(recording: Recording) -> Iterator[Finding]:
    """Training runs dropout without gradients too: in a teacher, or a checkpointed block.

    Such a call recurs with every backward pass. Predicting comes after the last, or now and then.
    """
    for process in training_processes(recording):
        sites, passes = _dropout_sites(process)
        for site in reversed(sites):
            at_the_end = site.passes == passes and site.is_latest
            now_and_then = site.occasions > 1 and not site.call.with_gradients
            samples = len(site.inputs) >= _MONTE_CARLO * max(len(set(site.inputs)), 1)
            if (at_the_end or now_and_then) and not (site.trains or samples):
                message = "dropout is active while predicting"
                evidence = _describe(site.call)
                yield recording.finding("dropout-in-evaluation", message, evidence, site.call.stack)


@dataclass
class _Site:
    """A place in the program that calls a model with dropout active."""

    call: events.ModelCall
    passes: int  # the backward passes before its latest call
    steps: int
    trains: bool
    occasions: int = 1
    is_latest: bool = True  # its model has not run without dropout since
    inputs: list[int] = field(default_factory=list)  # of the calls since the last backward pass


def _dropout_sites(process: Process) -> tuple[list[_Site], int]:
    sites: dict[tuple[events.Stack, bool], _Site] = {}
    passes = steps = 0
    for call in process.events(events.Backward, events.Step, events.ModelCall):
        if not isinstance(call, events.ModelCall):
            passes += isinstance(call, events.Backward)
            steps += isinstance(call, events.Step)
        elif not call.dropout:
            for site in sites.values():
                site.is_latest &= site.call.number != call.number
        elif passes:
            key = call.stack, call.with_gradients
            if key not in sites:
                prepares = any(frame.function in _NOT_PREDICTING for frame in call.stack)
                sites[key] = _Site(call, passes, steps, prepares)
            site = sites[key]
            if site.passes != passes:
                site.trains |= passes - site.passes <= _RECURRING or steps - site.steps == 1
                site.steps = steps
                site.occasions, site.passes, site.inputs = site.occasions + 1, passes, []
            site.call, site.is_latest = call, True
            if call.inputs is not None:
                site.inputs.append(call.inputs)
    return list(sites.values()), passes


def _describe(call: events.ModelCall) -> str:
    if call.training:
        rate = "" if call.rate is None else f" of {call.rate:g}"
        return f"{call.model} is in training mode, with dropout{rate}"
    how = "with dropout" if call.rate is None else f"at a rate of {call.rate:g}"
    place = "though the model is in eval()" if call.model else "outside any model"
    return f"{call.dropout} runs {how}, {place}"


def training_in_eval_mode(recording: Recording) -> Iterator[Finding]:
    """A line is judged only if it has trained with dropout, or nobody chose its model's mode."""
    for process in training_processes(recording):
        latest: dict[events.Stack, events.ModelCall] = {}  # each line's call since a step
        with_dropout: dict[events.Stack, str] = {}
        steps_without: Counter[events.Stack] = Counter()
        steps_as_loaded: Counter[tuple[events.Stack, str]] = Counter()
        for event in process.events(events.ModelCall, events.Step):
            if isinstance(event, events.ModelCall):
                if event.model and event.with_gradients:
                    latest[event.stack] = event
                continue
            for stack, call in latest.items():
                if call.pretrained_in_eval:
                    steps_as_loaded[stack, call.pretrained_in_eval] += 1
                if call.training and call.dropout:
                    with_dropout[stack], steps_without[stack] = call.model, 0
                elif not call.training and stack in with_dropout:
                    steps_without[stack] += 1
            latest.clear()
        fault = "training-in-eval-mode", "the model trains in evaluation mode"
        for stack, steps in steps_without.items():
            if steps >= _ENOUGH:
                model = with_dropout[stack]
                evidence = f"{model} began with dropout, and took its last {steps} steps in eval()"
                yield recording.finding(*fault, evidence, stack)
        for (stack, model), steps in steps_as_loaded.items():
            if steps >= _ENOUGH:
                evidence = f"from_pretrained left {model} in eval(), and it trains with no dropout"
                yield recording.finding(*fault, evidence, stack)


EVALUATION_MODE = Detector("evaluation-mode", dropout_in_evaluation, order=50, stage="output")
TRAINING_MODE = Detector("training-mode", training_in_eval_mode, order=60)
