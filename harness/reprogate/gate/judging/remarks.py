"""Notes and problems that a run reports besides its cells' verdicts."""

import difflib
from collections.abc import Iterator, Sequence

from reprogate.errors import unknown
from reprogate.gate.verdicts import doubt_about_fall
from reprogate.project.config.project import Config
from reprogate.project.stored.baseline import Baseline
from reprogate.project.stored.cell_key import CPU
from reprogate.project.stored.results import CellResult, Results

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
        own = config.targets.get(cell.target or "")
        if own and not own.verify_device and cell.device != CPU:
            yield f"{cell.target} has verify_device = false, so it may have run on another device"
        if not (own and own.is_program) or own.function:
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
