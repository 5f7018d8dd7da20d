"""Reading saved results back, joined into one set and gated again if asked."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from reprogate.errors import UsageError
from reprogate.gate.gating import (
    conclude,
    find_untested,
    gate,
    share_control_faults,
    unreported_metrics,
)
from reprogate.gate.migrations import upgrade_results
from reprogate.gate.recording import load_baseline
from reprogate.gate.shards import absence, join_shards
from reprogate.gate.verdicts import set_verdict
from reprogate.project.documents import read_document
from reprogate.project.stored.results import Results, Shards
from reprogate.project.stored.selection import Axes, Selection


def load_results(paths: Sequence[Path], baseline: Path | None, to_record: bool = False) -> Results:
    """Read and merge saved results, and recompute their exit code.

    With a ``baseline`` the cells are judged again; without one the saved verdicts stand.
    """
    files = [(path, _read(path)) for path in paths]
    shards = join_shards(files)
    if shards and shards.baselines[1:] and baseline is None:
        raise UsageError("the shards had different baselines. Gate them with --baseline FILE.")
    file_of: dict[str, Path] = {}
    for path, part in files:
        for cell in (cell for cell in part.cells if cell.planned):
            if cell.id in file_of:
                raise UsageError(
                    f"{cell.id} is in both {file_of[cell.id]} and {path}. Give each cell only once."
                )
            file_of[cell.id] = path
    parts = [part for _, part in files]
    results = _join(parts)
    recorded = load_baseline(baseline, to_record) if baseline else None
    if shards:
        _finish_merge(results, shards)
        results.notes += _version_differences(parts)
        results.problems += unreported_metrics(results, recorded)
    if recorded is None:
        conclude(results)
    else:
        gate(results, recorded)
    return results


def _read(path: Path) -> Results:
    remedy = "Give a file that `reprogate run --json` wrote."
    results = read_document(path, Results, "results", remedy)
    upgrade_results(results)
    return results


def _join(parts: Sequence[Results]) -> Results:
    planned = {cell.id for part in parts for cell in part.cells if cell.planned}
    cells = {
        cell.id: cell
        for part in parts
        for cell in part.cells
        if cell.planned or cell.id not in planned
    }
    required = {
        axis: list(dict.fromkeys(name for part in parts for name in getattr(part.required, axis)))
        for axis in Axes.model_fields
    }
    selections = [each for part in parts for each in part.selections or [Selection()]]
    return Results(
        cells=list(cells.values()),
        notes=sorted({note for part in parts for note in part.notes}),
        # A shard's only problem is that others are absent, which is worked out anew.
        problems=list(dict.fromkeys(p for part in parts if not part.shards for p in part.problems)),
        shows_private=any(part.shows_private for part in parts),
        interrupted=any(part.interrupted for part in parts),
        faults={name: note for part in parts for name, note in part.faults.items()},
        environments={name: each for part in parts for name, each in part.environments.items()},
        selections=[each for at, each in enumerate(selections) if each not in selections[:at]],
        required=Axes(**required),
        tolerances={name: each for part in parts for name, each in part.tolerances.items()},
    )


def _finish_merge(results: Results, shards: Shards) -> None:
    """Finish merged shards: restore the order, share control faults, find what is missing."""
    order = {id: at for at, id in enumerate(shards.cells)}
    results.cells.sort(key=lambda cell: order.get(cell.id, len(order)))
    share_control_faults(results.cells)
    blamed = (cell.fault for cell in results.cells if cell.fault in results.faults)
    results.faults = {fault: results.faults[fault] for fault in blamed if fault}
    absent = absence(shards)
    if absent:
        results.shards, results.problems = shards, [absent]
    untested = find_untested(results)
    for cell in (cell for cell in results.cells if cell.verdict == "skip"):
        set_verdict(cell, None, {}, untested.get(cell.key))


def _version_differences(parts: Sequence[Results]) -> Iterator[str]:
    first: dict[str, dict[str, str]] = {}
    differing: dict[str, set[str]] = {}
    for name, versions in (each for part in parts for each in part.environments.items()):
        for package, _ in first.setdefault(name, versions).items() ^ versions.items():
            differing.setdefault(name, set()).add(package)
    for name, packages in differing.items():
        yield f"the shards had different versions in {name}, of {', '.join(sorted(packages))}"
