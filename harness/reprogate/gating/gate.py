"""From outcomes to verdicts, and from verdicts to the exit code."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import assert_never

from reprogate.api.cell import UNJUDGED
from reprogate.matrix.baseline import Baseline, Recorded
from reprogate.matrix.cell_key import CellKey
from reprogate.matrix.results import CellResult, Outcome, Results, Verdict
from reprogate.matrix.tolerance import Tolerance

GREEN, RED, INCOMPLETE, INTERRUPTED = 0, 1, 3, 130


def verdict(
    before: Recorded | None,
    outcome: Outcome,
    signature: str | None = None,
    required: bool = False,
    passed_on_rerun: bool = False,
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
            known = before.outcome == "fail" and before.signature == signature
            return "known" if known else "regression"
    assert_never(outcome)


def judge(
    cell: CellResult,
    before: Recorded | None,
    tolerances: Mapping[str, Tolerance],
    untested: str | None = None,
) -> None:
    """Set a cell's verdict and reason. ``untested`` is a required thing that only skipped."""
    cell.verdict = verdict(
        before, cell.outcome, cell.signature, bool(untested), cell.passed_on_rerun
    )
    was = ""
    if before is not None:
        was = f"the baseline has {f'`{before.signature}`' if before.signature else 'a pass'}"
    cell.reason = {
        "regression": was,
        "fixed": f"{was}. Record the fix with --update-baseline, or the bug could return as known",
        "flaky": "it failed, and then passed in a fresh process",
        "lost": was or f"{untested} is required, and none of its cells passed or failed",
    }.get(cell.verdict, "")
    drift = _drift(cell, before, tolerances) if cell.verdict == "pass" and before else None
    if drift:
        cell.verdict, cell.reason = "regression", drift


def gate(results: Results, baseline: Baseline | None) -> None:
    """Judge every planned cell, and add the baseline's cells that the plan no longer has."""
    recorded = baseline.by_key() if baseline else {}
    cells = {cell.key: cell for cell in results.cells if cell.planned}
    ids = {key.id for key in cells}.union(results.shards.cells if results.shards else ())
    untested = find_untested(results)
    for key in recorded if results.shards is None or 1 in results.shards.held else ():
        if key.id not in ids and any(each.includes(key) for each in results.selections):
            cells[key] = CellResult.of(key, outcome="skip", planned=False, message=_gone(key.data))
    for key, cell in cells.items():
        before = baseline.cells.get(cell.id) if baseline else None
        judge(cell, before, results.tolerances, untested(key))
        changed = baseline and before and cell.red
        now = results.environments.get(key.env, {})
        cell.changes = baseline.changes(key, now) if baseline and changed else []
    results.cells = list(cells.values())
    conclude(results)


def find_untested(results: Results) -> Callable[[CellKey], str | None]:
    """Give a function that names what a cell is required for, if nothing of that was tested."""
    # A cell in another shard may yet be tested, so only the whole plan shows what was not.
    cells = dict.fromkeys(_in_other_shards(results), True)
    cells |= {cell.key: cell.outcome in ("pass", "fail") for cell in results.cells if cell.planned}
    untested = []
    for axis, name, has in results.required.each():
        if not any(cells[key] for key in telling(list(filter(has, cells)))):
            untested.append((f"the {axis} {name}", has))
    return lambda key: next((name for name, has in untested if has(key)), None)


def telling(cells: list[CellKey]) -> list[CellKey]:
    """Where no target can train, a scenario that judges only the environment proves too little."""
    return [key for key in cells if key.target] or cells


def was_tested(results: Results) -> bool:
    planned = [cell for cell in results.cells if cell.planned]
    counted = set(telling([cell.key for cell in planned]))
    return any(cell.key in counted and cell.outcome in ("pass", "fail") for cell in planned)


def _in_other_shards(results: Results) -> list[CellKey]:
    plan = results.shards.cells if results.shards else {}
    held = {cell.id for cell in results.cells if cell.planned}
    return [CellKey.parse(id, data) for id, data in plan.items() if id not in held]


def conclude(results: Results) -> None:
    """Set the exit code, and the line that explains it."""
    counts = ", ".join(f"{count} {name}" for name, count in results.counts().items()) or "no cell"
    if results.interrupted:
        code, word = INTERRUPTED, "interrupted"
    elif any(cell.red for cell in results.cells):
        code, word = RED, "red"
    elif any(cell.verdict == "error" for cell in results.cells) or results.problems:
        code, word = INCOMPLETE, "incomplete"
    elif not was_tested(results):
        some = any(cell.outcome != "skip" for cell in results.cells)
        code, word = (
            INCOMPLETE,
            f"incomplete, because {'no target' if some else 'nothing'} was tested",
        )
    else:
        code, word = GREEN, "green"
    if results.shards and not results.problems:
        counts += f" in shard {results.shards}; `reprogate report` gates all shards together"
    results.exit_code, results.summary = code, f"{word}: {counts}"


def _gone(data: str | None) -> str:
    ways = f"pass --data {data}, " if data else ""
    return (
        f"no longer in the plan: {ways}restore its scenario, target, environment or device, "
        "or forget it with --update-baseline --force"
    )


def _drift(cell: CellResult, before: Recorded, tolerances: Mapping[str, Tolerance]) -> str | None:
    if UNJUDGED in cell.metrics and UNJUDGED not in before.metrics:
        return "the baseline has this cell judged in full, and now it gives no predictions"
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
