"""Each project's red cells, kept in the user's cache so that the project may be read-only."""

from __future__ import annotations

import contextlib
import hashlib
import json
from pathlib import Path

import platformdirs

from reprogate.config.project import Project
from reprogate.errors import UsageError
from reprogate.matrix.results import Results
from reprogate.storage.atomic import write_atomically


def recall(project: Project) -> list[str]:
    """Give the ids of the cells that were red, or could not be judged, when they last ran."""
    try:
        return [str(id) for id in json.loads(_file(project).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def remember(project: Project, results: Results, recorded: bool) -> None:
    """Update the list. Cells that this run did not select keep their place in it."""
    whole = not results.shards and not any(selection.narrowed for selection in results.selections)
    kept = set() if whole else set(recall(project)) - {cell.id for cell in results.cells}
    bad = {cell.id for cell in results.cells if cell.red or cell.verdict == "error"}
    ids = sorted(kept if recorded else kept | bad)
    with contextlib.suppress(UsageError, OSError):  # a run's verdict never depends on its cache
        if ids:
            write_atomically(_file(project), json.dumps(ids).encode(), "the cache")
        else:
            _file(project).unlink(missing_ok=True)


def _file(project: Project) -> Path:
    digest = hashlib.sha256(bytes((project.file or project.root).resolve())).hexdigest()[:16]
    return platformdirs.user_cache_path("reprogate") / "last-failed" / f"{digest}.json"
