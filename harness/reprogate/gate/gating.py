"""Judging a whole run: which cells are lost, what went unchecked, and the exit code."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from reprogate.errors import GREEN, INCOMPLETE, INTERRUPTED, RED, unknown
from reprogate.gate.verdicts import compare_runs, doubt_about_fall, set_verdict
from reprogate.project.config.project import Config
from reprogate.project.stored.baseline import Baseline
from reprogate.project.stored.cell_key import CONTROL, CPU, CellKey
from reprogate.project.stored.predictions import changed_predictions
from reprogate.project.stored.results import CellResult, Results


def gate(results: Results, baseline: Baseline | None) -> None:
    """Judge every planned cell, and add the baseline's cells that the plan no longer has."""
    recorded = baseline.by_key() if baseline else {}
    cells = {cell.key: cell for cell in results.cells if cell.planned}
    untested = find_untested(results)
    for key in _gone_from_plan(results, recorded):
        cells[key] = CellResult.of(key, outcome="skip", planned=False, message=_gone(key.data))
    peers = defaultdict(list)
    for key, cell in cells.items():
        if cell.predictions or cell.runs:
            peers[key._replace(env="", device="")].append(cell)
    for key, cell in cells.items():
        before = baseline.cells.get(cell.id) if baseline else None
        versions = results.environments.get(key.env, {})
        changes = baseline.changes(key, versions) if baseline and before else []
        set_verdict(cell, before, results.tolerances, untested.get(key), not changes)
        if not before:
            _compare_with_peers(cell, peers[key._replace(env="", device="")], recorded)
        cell.changes = changes if cell.red else []
    results.cells = list(cells.values())
    conclude(results)


def _gone_from_plan(results: Results, recorded: Collection[CellKey]) -> list[CellKey]:
    """List the selected cells that only the baseline has. Of shards, the first reports them."""
    if results.shards and 1 not in results.shards.held:
        return []
    planned = {cell.id for cell in results.cells if cell.planned}
    planned.update(results.shards.cells if results.shards else ())
    selected = (key for key in recorded if any(each.includes(key) for each in results.selections))
    return [key for key in selected if key.id not in planned]


def _compare_with_peers(
    cell: CellResult, peers: Sequence[CellResult], recorded: Collection[CellKey]
) -> None:
    """Compare a model or a run in a new environment, or on a new device, with another's."""
    first = min(peers, key=lambda peer: peer.key not in recorded, default=cell)
    if first.runs and first is not cell and (first.outcome == "pass" or cell.outcome == "pass"):
        compare_runs(cell, first.runs[0], has_same_packages=False)
        if cell.verdict == "regression" or cell.first_difference:
            cell.reason = f"against {first.env}/{first.device}, {cell.reason or 'which passes'}"
    changed = changed_predictions(first.predictions, cell.predictions)
    if changed and cell.verdict == "pass":
        cell.verdict, cell.reason = "regression", f"{changed} from {first.env}/{first.device}"


def find_untested(results: Results) -> dict[CellKey, str]:
    """Map each cell to the required scenario, target, environment or device that went untested."""
    # A cell in another shard may yet be tested, so only the whole plan shows what was not.
    tested = dict.fromkeys(_in_other_shards(results), True)
    tested |= {cell.key: cell.outcome in ("pass", "fail") for cell in results.cells if cell.planned}
    untested: dict[CellKey, str] = {}
    for axis, name, has in results.required.each():
        keys = list(filter(has, tested))
        if not any(tested[key] for key in cells_that_count(keys)):
            untested = dict.fromkeys(keys, f"the {axis} {name}") | untested
    return untested


def cells_that_count(cells: list[CellKey]) -> list[CellKey]:
    """Return the cells that have a target, or all of them if none has.

    Otherwise a check of the environment alone could make a machine green on which nothing trains.
    """
    return [key for key in cells if key.target] or cells


def was_tested(results: Results) -> bool:
    """Say whether any cell that counts passed or failed."""
    planned = [cell for cell in results.cells if cell.planned]
    counted = set(cells_that_count([cell.key for cell in planned]))
    return any(cell.key in counted and cell.outcome in ("pass", "fail") for cell in planned)


def _in_other_shards(results: Results) -> list[CellKey]:
    plan = results.shards.cells if results.shards else {}
    present = {cell.id for cell in results.cells if cell.planned}
    return [CellKey.parse(id, data) for id, data in plan.items() if id not in present]


def conclude(results: Results) -> None:
    """Set the exit code, and the line that explains it."""
    counts = ", ".join(f"{count} {name}" for name, count in results.counts().items()) or "no cell"
    if results.interrupted:
        code, word = INTERRUPTED, "interrupted"
    elif any(cell.red for cell in results.cells):
        code, word = RED, "red"
    elif (
        any(cell.verdict == "error" for cell in results.cells)
        or results.problems
        or unobserved(results)
    ):
        code, word = INCOMPLETE, "incomplete"
    elif not was_tested(results):
        some = any(cell.outcome != "skip" for cell in results.cells)
        untested = "no target" if some else "nothing"
        code, word = INCOMPLETE, f"incomplete, because {untested} was tested"
    else:
        code, word = GREEN, "green"
    if results.shards and not results.problems:
        counts += f" in shard {results.shards}; `reprogate report` gates all shards together"
    results.exit_code = code
    results.summary = "; ".join([f"{word}: {counts}", *unobserved(results)])


def _gone(data: str | None) -> str:
    ways = f"pass --data {data}, " if data else ""
    return (
        f"no longer in the plan: {ways}restore its scenario, target, environment or device, "
        "or forget it with --update-baseline --force"
    )


def share_control_faults(cells: Sequence[CellResult]) -> None:
    """Copy the control's fault to cells that fail as it does: poisoned rows were not the cause."""
    controls = {c.key.setup: c for c in cells if c.scenario == CONTROL and c.signature}
    for cell in cells:
        control = controls.get(cell.key.setup)
        if control is not None and cell.signature == control.signature:
            cell.fault, cell.provoked = control.fault, control.provoked


UNOBSERVED = (
    "the training of {} went unobserved (no predictions, no accuracy, no step seen): give it "
    "`predictions` or `accuracy`"
)


def caveats(
    config: Config, cells: Sequence[CellResult], baseline: Baseline | None
) -> Iterator[str]:
    """Yield a note for each thing that went unchecked in gated cells, and left the run complete."""
    for cell in cells:
        before = baseline.cells.get(cell.id) if baseline and cell.verdict == "pass" else None
        if before and (note := doubt_about_fall(cell, before, config.metrics)):
            yield note
        own = config.target(cell.target)
        if not own.verify_device and cell.device != CPU:
            yield f"{cell.target} has verify_device = false, so it may have run on another device"
        if not own.is_program or own.function or own.is_as_is:
            continue
        if own.accuracy:
            yield f"{cell.target} only prints its accuracy, so a phantom or lost class goes unseen"
        elif not own.uses("predictions"):
            yield f"{cell.target} has no {{predictions}}, so its silent faults go unjudged"
    if config.metrics and baseline is None:
        yield "[metrics] gates nothing, because there is no baseline"


def unreported_metrics(results: Results, baseline: Baseline | None) -> Iterator[str]:
    """Name each gated metric that no cell reports: a mistyped one would gate nothing."""
    if results.shards or results.interrupted:
        return
    narrowed = any(selection.narrowed for selection in results.selections)
    known = {name for cell in results.cells for name in cell.metrics}
    if narrowed and baseline:
        known |= {name for cell in baseline.cells.values() for name in cell.metrics}
    for name in results.tolerances:
        # A cell that the flags left out may report it, so only a near miss is surely wrong.
        sure = not narrowed or difflib.get_close_matches(name, known, cutoff=0.8)
        if known and name not in known and sure:
            yield str(unknown("metric", name, sorted(known), "[metrics]"))


def unobserved(results: Results) -> list[str]:
    """Return a line for each target of which nothing shows that it trained at all."""
    if results.shards:  # another shard may have watched it
        return []
    return [UNOBSERVED.format(target) for target in results.unobserved_targets()]
