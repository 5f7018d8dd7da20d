"""Rows that give the reported score, and that were trained on or fitted on."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import compress

from reprogate import Detector, Finding, Recording, Skip, Summary, events
from reprogate_repros.flow import metrics
from reprogate_repros.flow.evaluations import FEWEST_ROWS, Evaluation
from reprogate_repros.flow.run import ALL_OF_THEM, Run

_FAULT = "data-leak"
_NATURAL = 0.08  # a smaller share of repeated rows is what most data has
_UNSURE = 0.2  # the same for rows that are only alike, in their ids or their words
_RAISED = 0.01
_BEYOND_CHANCE = 1.64  # standard errors
_HELD_OUT_LOSS = r"(?i)(?:val|valid|validation|test)[_ ]loss"
_FEWEST_LEAKED = 5
_FEWEST_WORDS = 4  # shorter rows of ids are alike by chance
_SHORT = 12  # and so are rows that were cut to fewer tokens


def leaks(recording: Recording) -> Iterator[Finding | Summary]:
    run = recording.derive(Run)
    yield _summary(run)
    evaluations = [each for each in run.latest(run.answered()) if len(each.rows) >= FEWEST_ROWS]
    if not evaluations:
        raise Skip(f"no more than {FEWEST_ROWS - 1} rows were predicted at a time")
    if not any(each.checkpoint for each in evaluations):
        raise Skip("the weights that predicted could not be traced to a training")
    for evaluation in reversed(evaluations):
        if _is_training_set(run, evaluation):
            yield from _passed_off(run, evaluation)
        elif evaluation.checkpoint:
            yield from _overlapping(run, evaluation)
            yield from _fitted_on(run, evaluation, evaluations)
            yield from _encoder_trained_on(run, evaluation)


def _summary(run: Run) -> Summary:
    final = run.final()
    model = final.model if final and final.model else run.trained()[-1]
    stages = [each.model.rows for each in run.models.lineage(model.checkpoints[-1])]
    # A row comes again if its label differs.
    trained = max(len(set(rows) if len(rows) < 100_000 else rows) for rows in stages)
    phrases, counts = [f"{trained:,} trained on"], {"trained": float(trained)}
    if final:
        both = sum(final.seen if _is_training_set(run, final) else leaked(run, final))
        shared = f"{both:,} in both" if _has_texts(run, final) else f"{both:,} alike in both"
        phrases += [f"{len(final.rows):,} evaluated", shared if both else "none in both"]
        counts.update(evaluated=len(final.rows), both=both)
    return Summary("rows", phrases, {name: int(count) for name, count in counts.items()})


def leaked(run: Run, evaluation: Evaluation) -> list[bool]:
    """Mark the rows that were surely trained on: other texts may give the same ids."""
    reading, marks = run.reading(evaluation.rows), []
    for row, is_seen in zip(evaluation.rows, evaluation.seen):
        sample = reading.samples.get(row)
        if is_seen and run.rows.is_ambiguous(row):
            is_seen = False
        elif is_seen and sample and not run.rows.has_text(row):
            if row in reading.lines:
                is_seen = run.files.only(reading.lines[row]) is not None
            else:
                is_short = sample.is_cut and sample.tokens < _SHORT
                is_seen = len(sample.known) >= _FEWEST_WORDS and not is_short
        marks.append(is_seen)
    return marks


def _is_training_set(run: Run, evaluation: Evaluation) -> bool:
    """Say whether it is made of training rows, or holds them all, as the whole of a file does."""
    if not evaluation.checkpoint:
        return False
    if evaluation.share_seen >= ALL_OF_THEM:
        return sum(leaked(run, evaluation)) > len(evaluation.rows) / 2
    return sum(evaluation.seen) >= ALL_OF_THEM * evaluation.checkpoint.rows


def _passed_off(run: Run, evaluation: Evaluation) -> Iterator[Finding]:
    """Training rows may be scored on purpose. The question is what the score is called."""
    everything = [each for each in run.answered() if len(each.rows) >= FEWEST_ROWS]
    clean = [each for each in everything if not _is_training_set(run, each)]
    same = [
        e
        for e in everything
        if (e.first.stack, e.row_set) == (evaluation.first.stack, evaluation.row_set)
    ]
    claims = [claim for each in same for claim in each.claims]
    if not (evaluation.scores or clean):
        claims = run.claims
    is_admitted = any(claim.split == "train" for claim in claims) and evaluation.scores
    own = [claim for claim in claims if not any(claim in each.claims for each in clean)]
    called = [c for c in own if c.split == "test" or (c.split == "val" and not is_admitted)]
    if not (clean or is_admitted or called) and evaluation.scores:
        called = own
    if any(not each.scores for each in clean):  # the score may be one of theirs
        called = [claim for claim in called if not is_admitted and claim in evaluation.claims]
    unreported = [e for e in clean if e.state == evaluation.state and e.scores and not e.claims]
    message = "the reported score comes from the training rows"
    fix = "Score rows that were held out of training, or call this one a training score."
    if called and not (is_admitted and unreported):  # then the wrong score was printed
        seen, claim = sum(evaluation.seen), called[-1]
        evidence = (
            f"the {claim.metric} of {claim.written} comes from {len(evaluation.rows):,} rows, of "
            f"which {seen:,} rows were trained on{_cost(evaluation, evaluation.seen)}"
        )
        yield run.recording.finding(_FAULT, message, evidence, evaluation.first.stack, fix=fix)
    elif (
        evaluation.loss
        and not (clean or run.claims)
        and re.search(_HELD_OUT_LOSS, run.recording.printed)
    ):
        evidence = f"the loss of validation comes from {len(evaluation.rows):,} rows of training"
        yield run.recording.finding(_FAULT, message, evidence, evaluation.first.stack, fix=fix)


def _overlapping(run: Run, evaluation: Evaluation) -> Iterator[Finding]:
    marks, fix = leaked(run, evaluation), ""
    what = "" if _has_texts(run, evaluation) else "the same input as "
    is_error = sum(marks) >= max((_UNSURE if what else _NATURAL) * len(marks), _FEWEST_LEAKED)
    is_error = is_error and not _are_harmless(run, evaluation, marks)
    if not (is_error or run.files.is_partial):
        variants = _variants_trained(run, evaluation)
        if sum(variants) >= max(_UNSURE * len(marks), _FEWEST_LEAKED):
            marks, what, is_error = variants, "variants of ", True
            fix = "Split the rows first, and then augment the training rows alone."
    is_reported = _is_reported(run, evaluation)
    if any(marks) and (is_error or is_reported):
        yield run.recording.finding(
            _FAULT,
            "evaluated rows were also trained on",
            f"training had {what}{sum(marks):,} of {len(marks):,} rows{_cost(evaluation, marks)}",
            evaluation.first.stack,
            severity="error" if is_error and is_reported else "warning",
            fix=fix,
        )


def _has_texts(run: Run, evaluation: Evaluation) -> bool:
    return run.rows.has_text(evaluation.rows[0]) or bool(run.reading(evaluation.rows).samples)


def _are_harmless(run: Run, evaluation: Evaluation, marks: list[bool]) -> bool:
    """Say whether they are a file's own repeats, which are not many and do not raise the score."""
    lines = run.reading(evaluation.rows).lines
    files = [[line.file for line in lines.get(row, ())] for row in compress(evaluation.rows, marks)]
    others = sum(len(each) == len(set(each)) for each in files)
    unseen = evaluation.headline(evaluation.scores_of([not each for each in marks]))
    score, repeated = evaluation.headline() or 0, sum(marks)
    by_chance = math.sqrt(
        abs(score * (1 - score)) * repeated / (marks.count(False) or 1) / len(marks)
    )
    is_raised = unseen is None or score >= unseen + max(_RAISED, _BEYOND_CHANCE * by_chance)
    return not is_raised and sum(marks) < _UNSURE * len(marks) and others < _NATURAL * len(marks)


def _variants_trained(run: Run, evaluation: Evaluation) -> list[bool]:
    """Mark the rows whose line of the file also gave a training row, as by augmentation."""
    assert evaluation.checkpoint
    rows = evaluation.checkpoint.model.rows[: evaluation.checkpoint.rows]
    training, own = run.reading(rows), run.reading(evaluation.rows)
    trained = {lines[0] for lines in training.lines.values() if len(lines) == 1}
    marks = []
    for row in evaluation.rows:
        lines, sample = own.lines.get(row, ()), own.samples.get(row)
        is_long = sample is not None and len(sample.words or sample.known) >= _FEWEST_WORDS
        marks.append(is_long and len(lines) == 1 and lines[0] in trained)
    return marks


def _fitted_on(run: Run, evaluation: Evaluation, others: list[Evaluation]) -> Iterator[Finding]:
    fitted = _fitted_rows(run, evaluation)
    if fitted and _is_reported(run, evaluation):
        # A search may score folds of vectorized rows, if the score that counts is clean.
        later = [e for e in others if e.first.at > evaluation.first.at and e.claims]
        is_inner = any(e.share_seen < _NATURAL and not _fitted_rows(run, e) for e in later)
        step, count = fitted
        evidence = (
            f"{step.name} was fitted on {count:,} rows of the {len(evaluation.rows):,} evaluated"
        )
        yield run.recording.finding(
            _FAULT,
            "a step before the model was fitted on the evaluated rows",
            evidence,
            step.stack,
            severity="warning" if is_inner else "error",
            fix="Split first, and fit on the training rows alone, as a Pipeline does.",
        )


def _fitted_rows(run: Run, evaluation: Evaluation) -> tuple[events.Fitted, int] | None:
    first, identity = evaluation.first, run.rows.identity
    unseen = {
        identity(row) for row, is_seen in zip(evaluation.rows, evaluation.seen) if not is_seen
    }
    for step in run.rows.fitted_steps(evaluation.rows, first.at, first.process):
        count = len(unseen.intersection(map(identity, step.sources)))
        trained = evaluation.checkpoint.rows if evaluation.checkpoint else 0
        # One that was fitted on these rows alone is not training's, which is another fault.
        if count > max(len(unseen) / 2, _FEWEST_LEAKED) and len(step.sources) - count > trained / 4:
            return step, count
    return None


def _encoder_trained_on(run: Run, evaluation: Evaluation) -> Iterator[Finding]:
    """The classifier never saw these rows, but the model that made its features did."""
    own = set(map(run.rows.identity, evaluation.rows))
    earlier = [e for e in run.evaluations if e.is_embedding and e.first.at < evaluation.first.at]
    is_trained: dict[int, bool] = {}
    for each in earlier if _is_reported(run, evaluation) else ():
        is_trained.update(zip(map(run.rows.identity, each.rows), leaked(run, each)))
    count = sum(is_trained.get(row, False) for row in own)
    if count >= max(_UNSURE * len(own), _FEWEST_LEAKED):
        yield run.recording.finding(
            _FAULT,
            "evaluated rows were also trained on",
            f"the encoder was trained on {count:,} rows of the {len(own):,} evaluated",
            evaluation.first.stack,
            fix="Split first, and train the encoder on the training rows alone.",
        )


def _is_reported(run: Run, evaluation: Evaluation) -> bool:
    if evaluation.claims or evaluation.metric_calls or evaluation.labels_from:
        return not evaluation.claims or any(each.split != "train" for each in evaluation.claims)
    return not evaluation.scores and any(each.split != "train" for each in run.claims)


def _cost(evaluation: Evaluation, marks: list[bool]) -> str:
    unseen = evaluation.headline(evaluation.scores_of([not each for each in marks]))
    if unseen is None or marks.count(False) < FEWEST_ROWS:
        return ""
    name = metrics.headline(evaluation.task)[0]
    return f"; {name} is {evaluation.headline():.3f}, and {unseen:.3f} on the unseen rows alone"


SPLIT = Detector("split", leaks, order=1, stage="rows", whole_run=True)
