"""Deciding one cell's verdict from its outcome, its scores and its record in the baseline."""

from collections.abc import Iterator, Mapping
from typing import assert_never

from reprogate.api.cell import EVAL_ROWS, UNJUDGED
from reprogate.api.falls import LEAST_FALL, LEAST_FALL_ON_A_SAMPLE, Fall, Score
from reprogate.api.stages import Stages
from reprogate.api.tasks import TASKS
from reprogate.gate.differences import first_difference
from reprogate.gate.run_falls import fall_of, incomparable, worsening
from reprogate.project.stored.baseline import Recorded
from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.predictions import Confusion, Tally, changed_predictions, comparable
from reprogate.project.stored.results import CellResult, Outcome, Verdict
from reprogate.project.stored.selection import Tolerance
from reprogate.project.stored.signatures import is_same

_LEAST_FALL = {
    "dataset": LEAST_FALL,
    "model-predictions": LEAST_FALL,
    CONTROL: LEAST_FALL_ON_A_SAMPLE,
}
_SCORES = {task.metric: task.metric_name for task in TASKS.values()} | {"macro_f1": "macro-F1"}
_UNLIKELY = 0.01
_LEAST_RECALL = 0.2  # a class that was found less often was not learned
_CLASSES_NAMED = 5
_LARGE_FALL = 0.1


def verdict(
    before: Recorded | None,
    outcome: Outcome,
    signature: str | None = None,
    required: bool = False,
    passed_on_rerun: bool = False,
    open_checksum: str | None = None,
) -> Verdict:
    """Return the verdict on one cell. A cell that is gone from the plan counts as a skip."""
    match outcome:
        case "error":
            return "error"
        case "skip":
            return "lost" if before or required else "skip"
        case "pass":
            return "fixed" if before and before.outcome == "fail" else "pass"
        case "fail":
            if passed_on_rerun:
                return "flaky"
            if before is None:
                return "fail"
            same = is_same(before.signature or "", signature or "", open_checksum)
            return "known" if before.outcome == "fail" and same else "regression"
    assert_never(outcome)


def set_verdict(
    cell: CellResult,
    before: Recorded | None,
    tolerances: Mapping[str, Tolerance],
    untested: str | None = None,
    has_same_packages: bool = True,
) -> None:
    """Set a cell's verdict and reason. ``untested`` names a requirement that only has skips."""
    cell.verdict = verdict(
        before,
        cell.outcome,
        cell.signature,
        bool(untested),
        cell.passed_on_rerun,
        cell.open_checksum,
    )
    cell.reason = _reason(cell.verdict, before, untested)
    if cell.confusion:
        cell.confusion.compare_with(before.classes if before else None)
    if cell.verdict == "pass" and before:
        drift = _drift(cell, before, tolerances) or _worsening(cell, before, tolerances)
        if drift:
            cell.verdict, cell.reason = "regression", drift
    cell.first_difference = None
    if before and before.run:
        has_own_limit = any(
            tolerances[n].max_drop is not None for n in cell.metrics.keys() & tolerances
        )
        compare_runs(cell, before.run, has_same_packages, not has_own_limit)


def compare_runs(
    cell: CellResult, then: Stages, has_same_packages: bool, judges_score: bool = True
) -> None:
    """Make a fall of a command's score a regression, and say where a red run first differs."""
    if not cell.runs:
        return
    is_green = cell.verdict in ("pass", "known") and judges_score
    if is_green and (fall := worsening(then, cell.runs, has_same_packages)):
        cell.verdict, cell.reason = "regression", fall
    has_same_limit = then.max_batches == cell.runs[0].max_batches or not cell.runs[0].trained
    if cell.verdict in ("regression", "fail") and has_same_limit:
        cell.first_difference = first_difference(then, cell.runs, has_same_packages)


def _reason(verdict: Verdict, before: Recorded | None, untested: str | None) -> str:
    if verdict == "flaky":
        return "it failed, and then passed in a fresh process"
    if verdict not in ("regression", "fixed", "lost"):
        return ""
    if before is None:
        return f"{untested} is required, and none of its cells passed or failed"
    was = (
        f"the baseline has `{before.signature}`" if before.signature else "the baseline has a pass"
    )
    if verdict == "fixed":
        return f"{was}. Record the fix with --update-baseline, or the bug could return as known"
    return was


def _drift(cell: CellResult, before: Recorded, tolerances: Mapping[str, Tolerance]) -> str | None:
    """Say how a passing cell's metrics have moved too far from the baseline, if they have."""
    if UNJUDGED in cell.metrics and UNJUDGED not in before.metrics:
        return "the baseline has this cell judged in full, and now it gives no predictions"
    if not comparable(before.predictions, cell.predictions):
        return "the baseline's predictions are of other files or texts. Use --update-baseline"
    if changed := changed_predictions(before.predictions, cell.predictions):
        return f"{changed} since the baseline. If the model is meant to, use --update-baseline"
    for name, allowed in tolerances.items():
        then, now = before.metrics.get(name), cell.metrics.get(name)
        if then is None:
            continue
        if now is None:
            return f"{name} is gated, and is no longer reported"
        change = round(now - then, 9)
        limit = allowed.max_drop if change < 0 else allowed.max_rise
        if limit is not None and abs(change) > limit:
            return f"{name} went from {then:g} to {now:g}, and may move by {limit:g}"
    return None


def _worsening(
    cell: CellResult, before: Recorded, tolerances: Mapping[str, Tolerance]
) -> str | None:
    """Say how predictions on the user's rows are worse than the baseline's, beyond chance."""
    if cell.data is None or cell.scenario not in _LEAST_FALL:
        return None
    falls = _falls(cell, before, tolerances)
    reasons = [f"{name} fell {fall}" for name, fall in falls if fall.is_beyond_chance]
    if cell.confusion and (lost := _lost_classes(cell.confusion, before)):
        reasons.append(lost)
    return "; ".join(reasons) or None


def doubt_about_fall(
    cell: CellResult, before: Recorded, tolerances: Mapping[str, Tolerance]
) -> str | None:
    """Return a note if a cell passed with a fall that more rows, or their marks, might prove."""
    if before.run and cell.runs:
        if reason := incomparable(before.run, cell.runs[0]):
            return (
                None
                if cell.runs[0].score is None
                else f"{cell.id}: its score is not compared, since {reason}"
            )
        own = fall_of(before.run, cell.runs[0])
        if own and own.size > _LARGE_FALL:
            return f"{cell.id}: {cell.runs[0].metric} fell {own}, which chance explains"
    if cell.data is None or cell.scenario not in _LEAST_FALL.keys() - {CONTROL}:
        return None
    for name, fall in _falls(cell, before, tolerances):
        said = f"{cell.id}: {name} fell {fall}, which chance explains"
        if fall.size > _LARGE_FALL:
            return f"{said}. Give more evaluation rows, so that such a fall is red"
        if fall.size > fall.least and cell.marks and not fall.then.marks:
            return f"{said}. Record the baseline again, so that runs are compared row by row"
    return None


def _falls(
    cell: CellResult, before: Recorded, tolerances: Mapping[str, Tolerance]
) -> Iterator[tuple[str, Fall]]:
    """Return each score's change, unless the user has set a limit of their own."""
    if any(tolerances[name].max_drop is not None for name in _SCORES.keys() & tolerances):
        return
    rows = int(cell.metrics.get(EVAL_ROWS, 0))
    rows_then = int(before.metrics.get(EVAL_ROWS, rows))
    marks_then = marks = None
    if before.marks and cell.marks and before.marks.rows == cell.marks.rows:
        marks_then, marks = before.marks.right, cell.marks.right
    for name, title in _SCORES.items():
        then, now = before.metrics.get(name), cell.metrics.get(name)
        if then is None or now is None or not rows:
            continue
        variance = None
        if name == "macro_f1" and before.classes and cell.confusion:
            variance = _f1_variance(before.classes) + _f1_variance(cell.confusion.tally())
        elif name == "spearman":
            variance = (1 - ((then + now) / 2) ** 2) ** 2 * (1 / rows + 1 / max(rows_then, 1))
        scores = Score(then, rows_then, marks_then), Score(now, rows, marks)
        yield title, Fall(*scores, _LEAST_FALL[cell.scenario], name == "macro_f1", variance)


def _f1_variance(tally: Tally) -> float:
    """Estimate macro-F1's variance. A class's F1 is 2J / (1 + J), and J is a binomial share."""
    variances = []
    for rows, right, predicted in zip(tally.rows, tally.right, tally.predicted, strict=True):
        if rows:
            involved = rows + predicted - right
            share = (right + 1) / (involved + 2)
            variances.append(4 * share * (1 - share) / (involved * (1 + share) ** 4))
    return 2 * sum(variances) / len(variances) ** 2  # one error counts against two classes


def _lost_classes(confusion: Confusion, before: Recorded) -> str | None:
    now, then = confusion.tally(), confusion.baseline
    present = sum(map(bool, now.rows))
    if present > 1 and sum(map(bool, now.predicted)) == 1:
        did_better = before.metrics.get("macro_accuracy", 0) > 1 / present + 1e-5
        return "it predicts one class for every row" if did_better else None
    lost = [
        name
        for at, name in enumerate(confusion.classes)
        if then and not now.predicted[at] and _was_learned(then, at, now.rows[at])
    ]
    if not lost:
        return None
    more = f" and {len(lost) - _CLASSES_NAMED} more" if len(lost) > _CLASSES_NAMED else ""
    return f"it no longer predicts class {', '.join(lost[:_CLASSES_NAMED])}{more}"


def _was_learned(then: Tally, at: int, rows: int) -> bool:
    """Say whether a class was found so often that missing all of its ``rows`` is no chance."""
    recall = then.right[at] / (then.rows[at] + 1)
    return recall >= _LEAST_RECALL and (1 - recall) ** rows < _UNLIKELY
