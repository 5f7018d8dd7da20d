"""What a run leaves for the next one: the baseline, and the list of its red cells."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reprogate.errors import GREEN, RED, UsageError
from reprogate.gate.gating import unobserved, was_tested
from reprogate.gate.migrations import upgrade_baseline
from reprogate.project.config.project import Project
from reprogate.project.documents import read_document
from reprogate.project.files import write_atomically
from reprogate.project.journal import Journal
from reprogate.project.stored.baseline import Baseline, Recorded
from reprogate.project.stored.cell_key import CONTROL, OWN_RUN, CellKey
from reprogate.project.stored.results import Results
from reprogate.project.stored.signatures import is_same

_UNFIT = ("error", "flaky", "lost")


def load_baseline(path: Path, may_be_absent: bool = False) -> Baseline:
    if not path.exists():
        if may_be_absent:
            return Baseline(cells={})
        raise UsageError(f"baseline {path} does not exist. Record it with --update-baseline.")
    remedy = "Restore it from version control, or delete it and use --update-baseline."
    baseline = read_document(path, Baseline, "baseline", remedy)
    upgrade_baseline(baseline)
    return baseline


def update(file: Path, results: Results, force: bool) -> bool:
    """Record the results if they are fit, and set their exit code. Return whether it recorded."""
    if results.interrupted:
        return False
    unfit = None if force else _why_unfit(results)
    if unfit:
        results.exit_code = RED
        results.summary = f"{file} was not updated: {unfit}. Fix that, or add --force."
        return False
    if unobserved(results) and not force:
        results.summary = f"{file} was not updated: {unobserved(results)[0]}"
        return False
    if not (was_tested(results) or (force and results.cells and file.exists())):
        return False
    changed = _record(file, results)
    results.exit_code, results.summary = GREEN, f"recorded {file}; cells changed: {changed}"
    if any(cell.outcome == "fail" for cell in results.cells):
        results.summary += "; from now on its failures are `known`, and green"
    results.summary += "".join(f"; {line}" for line in unobserved(results))
    return True


def _why_unfit(results: Results) -> str | None:
    for cell in results.cells:
        if cell.scenario == CONTROL and cell.outcome == "fail":
            return f"{cell.target} fails {CONTROL}, so its other outcomes mean nothing"
        if cell.scenario == OWN_RUN and cell.outcome == "fail" and not cell.account:
            return f"{cell.target} does not run to its end, so nothing of it would be tested"
    for verdict in _UNFIT:
        ids = [cell.id for cell in results.cells if cell.verdict == verdict]
        if ids:
            others = f", as do {len(ids) - 1} more" if ids[1:] else ""
            return f"{ids[0]} has the verdict {verdict}{others}"
    return results.problems[0] if results.problems else None


def _record(path: Path, results: Results) -> int:
    """Merge the run into the file. Return the number of cells whose record changed."""
    with _locked(path):
        # Read again: another run may have recorded other cells since this one started.
        old = load_baseline(path, may_be_absent=True)
        new = _merged(old, results)
        content = {"schema": new.schema_version, **new.model_dump(exclude_defaults=True)}
        text = json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
        write_atomically(path, text.encode(), "the baseline")
    ids = {*old.cells, *new.cells}
    return sum(_differs(old.cells.get(id), new.cells.get(id)) for id in ids)


def _differs(old: Recorded | None, new: Recorded | None) -> bool:
    if old is None or new is None or old.outcome != new.outcome:
        return True
    return not is_same(old.signature or "", new.signature or "")


def _merged(old: Baseline, results: Results) -> Baseline:
    """Record passes and failures, forget lost cells, and keep what the run did not judge."""
    cells = {
        id: recorded.model_copy(update={"versions": _older_versions(old, key, results)})
        for id, (key, recorded) in zip(old.cells, old.by_key().items(), strict=True)
    }
    for cell in results.cells:
        if cell.verdict == "lost":
            cells.pop(cell.id, None)
        elif cell.outcome in ("pass", "fail"):
            cells[cell.id] = Recorded(
                outcome=cell.outcome,
                signature=cell.signature,
                metrics=cell.metrics,
                classes=cell.confusion.tally() if cell.confusion else None,
                marks=cell.marks,
                predictions=cell.predictions,
                run=replace(cell.runs[0], names={}, lines={}) if cell.runs else None,
                data=cell.data,
            )
    used = {CellKey.parse(id, cell.data).env for id, cell in cells.items()}
    environments = old.environments | results.environments
    return Baseline(cells=cells, environments={e: v for e, v in environments.items() if e in used})


def _older_versions(old: Baseline, key: CellKey, results: Results) -> dict[str, str | None]:
    """Return the versions that a cell was recorded with, where they differ from this run's."""
    if key.env not in results.environments:
        return old.cells[key.id].versions
    return {each.package: each.before for each in old.changes(key, results.environments[key.env])}


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Lock the file's folder, since a lock file would be left behind in the user's repository."""
    from filelock import lock_descriptor

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a new folder, or a file system without locks
            folder = os.open(path.resolve().parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            lock_descriptor(folder)
        yield


def last_failed(project: Project) -> list[str]:
    """Return the ids of the cells that were red, or could not be judged, when they last ran."""
    return _journal(project).entries


def remember_failed(project: Project, results: Results, recorded: bool) -> None:
    """Save the ids of red and unjudged cells, keeping earlier ones that this run left out."""
    journal = _journal(project)
    whole = not results.shards and not any(selection.narrowed for selection in results.selections)
    kept = set() if whole else set(journal.entries) - {cell.id for cell in results.cells}
    bad = {cell.id for cell in results.cells if cell.red or cell.verdict == "error"}
    journal.entries = sorted(kept if recorded else kept | bad)
    journal.save()


def _journal(project: Project) -> Journal[list[str]]:
    """It lies in the user's cache, so that the project may be read-only."""
    return Journal("last-failed", bytes((project.file or project.root).resolve()), list[str])
