"""Deciding one cell's verdict from its outcome and its record in the baseline."""

from collections.abc import Mapping
from typing import assert_never

from reprogate.api.cell import UNJUDGED
from reprogate.gate.judging.own_data import worsening
from reprogate.project.stored.baseline import Recorded
from reprogate.project.stored.predictions import changed_predictions, comparable
from reprogate.project.stored.results import CellResult, Outcome, Verdict
from reprogate.project.stored.signatures import is_same
from reprogate.project.stored.tolerance import Tolerance


def verdict(
    before: Recorded | None,
    outcome: Outcome,
    signature: str | None = None,
    required: bool = False,
    passed_on_rerun: bool = False,
    open_checksum: str | None = None,
) -> Verdict:
    """Give the verdict on one cell. A cell that is gone from the plan counts as a skip."""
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
        drift = _drift(cell, before, tolerances) or worsening(cell, before, tolerances)
        if drift:
            cell.verdict, cell.reason = "regression", drift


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
