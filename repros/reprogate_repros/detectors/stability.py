"""A row whose output depends on chance, or on the rest of its batch."""

from __future__ import annotations

from collections.abc import Iterator

from reprogate import Detector, Finding, Recording, Skip, Summary, events
from reprogate_repros.flow.evaluations import FEWEST_ROWS, Evaluation
from reprogate_repros.flow.run import Run
from reprogate_repros.flow.words import survival

_FAULT = "unstable-predictions"
_MONTE_CARLO = 4  # so many predictions for each row are sampling on purpose
_MOST_EVALUATIONS = 4
_AUGMENTED, _AUGMENT_LESS = "a row's input depends on chance", "Augment the training rows alone."
_NOT_PREDICTING = {"update_bn"}  # refreshing BatchNorm's statistics


def unstable(recording: Recording) -> Iterator[Finding | Summary]:
    run = recording.derive(Run)
    answers = [
        each for each in run.evaluations if each.predictions and (each.model or not run.models.all)
    ]
    judged = {each.first.stack for each in answers if _predicts(run, each, answers)}
    trials = [each for each in recording.events(events.StabilityTrial) if each.stack in judged]
    for trial in trials:
        why = f", since {trial.layer} is in training mode" if trial.layer else ""
        fix = "Call model.eval() before predicting." if trial.layer else ""
        if trial.repeated > trial.rounding:
            evidence = f"the same batch gives outputs {trial.repeated:.2g} apart{why}"
            message = "a row's output depends on chance"
        elif trial.beside_others > trial.rounding:
            evidence = (
                f"beside other rows, a row gives outputs {trial.beside_others:.2g} apart{why}"
            )
            message = "a row's output depends on the rest of its batch"
        else:
            continue
        yield recording.finding(_FAULT, message, evidence, trial.stack, fix=fix)
    tried = {each.stack for each in trials if not each.failure}
    for each in answers:
        if each.first.is_random and each.first.stack in judged - tried:
            evidence = "dropout or batch normalization is in training mode"
            fix = "Call model.eval() before predicting."
            message = "a row's output depends on chance"
            yield recording.finding(_FAULT, message, evidence, each.first.stack, fix=fix)
    for each in run.latest(answers)[-_MOST_EVALUATIONS:]:
        if each.claims and each.share_seen < 0.5:
            yield from _augmented(run, each, answers)
    yield from _drawn_anew(run, answers)
    if not answers:
        raise Skip("no predictions of a trained model were seen")
    if not tried:
        reason = trials[0].failure if trials else "no torch module predicted a batch of rows"
        raise Skip(f"a batch could not be run again: {reason}")
    if all(max(each.repeated, each.beside_others) <= each.rounding for each in trials):
        yield Summary("output", ["the same when repeated, and beside other rows"])


def _augmented(run: Run, evaluation: Evaluation, answers: list[Evaluation]) -> Iterator[Finding]:
    """The same word is unknown in one row and known in the next, as under word dropout."""
    first, reading = evaluation.first, run.reading(evaluation.rows)
    passes = [e for e in answers if (e.first.stack, e.state) == (first.stack, evaluation.state)]
    if reading.found < 0.8 or any(not each.claims for each in passes):  # those may be a vote's
        return
    seen = survival(run, reading)
    usual = {word for word, n in seen.written.items() if n >= 5 and seen.kept[word] >= 0.6 * n}
    lost = sum(seen.written[word] - seen.kept[word] for word in usual)
    affected = sum(not usual.isdisjoint(each) for each in seen.lost_by_row)
    is_replaced = sum(map(len, seen.lost_by_row)) <= 1.2 * seen.found_unknown
    if is_replaced and affected >= max(0.2 * len(seen.lost_by_row), FEWEST_ROWS):
        share = lost / sum(seen.written[word] for word in usual)
        evidence = f"in {affected:,} rows, {share:.0%} of the known words have become unknown"
        yield run.recording.finding(_FAULT, _AUGMENTED, evidence, first.stack, fix=_AUGMENT_LESS)


def _drawn_anew(run: Run, answers: list[Evaluation]) -> Iterator[Finding]:
    """After another epoch, the same lines of a file are evaluated with other ids."""
    by_line: dict[events.Stack, list[Evaluation]] = {}
    for each in answers:
        if each.labels and each.share_seen < 0.5 and len(each.rows) >= 2 * FEWEST_ROWS:
            by_line.setdefault(each.first.stack, []).append(each)
    for stack, passes in by_line.items():
        one, other = passes[0], passes[min(1, len(passes) - 1)]
        is_later = one.model is other.model and one.state != other.state
        if not is_later or len(one.rows) != len(other.rows) or one.labels != other.labels:
            continue
        lines = [run.reading(each.rows).lines for each in (one, other)]
        changed = [(a, b) for a, b in zip(one.rows, other.rows) if a != b]
        same = sum(not set(lines[0].get(a, ())).isdisjoint(lines[1].get(b, ())) for a, b in changed)
        if same >= 0.2 * len(one.rows):
            evidence = f"{same:,} rows of {len(one.rows):,} have other tokens at each evaluation"
            yield run.recording.finding(_FAULT, _AUGMENTED, evidence, stack, fix=_AUGMENT_LESS)


def _predicts(run: Run, evaluation: Evaluation, answers: list[Evaluation]) -> bool:
    """Rule out sampling on purpose, and the passes that are a part of training."""
    first = evaluation.first
    if any(frame.function in _NOT_PREDICTING for frame in first.stack):
        return False
    here = [e for e in answers if e.first.stack == first.stack and e.state == evaluation.state]
    rows = [row for each in here for row in each.rows]
    if len(rows) >= _MONTE_CARLO * len(set(rows)):
        return False
    ended = max((each.checkpoints[-1].at for each in run.models.all), default=0)
    return first.at >= ended or (evaluation.share_seen < 0.5 and bool(evaluation.claims))


STABILITY = Detector(
    "stability",
    unstable,
    order=85,
    stage="output",
    explained_by=["dropout-in-evaluation", "padding-not-masked"],
    whole_run=True,
)
