"""Each project's red cells, kept in the user's cache so that the project may be read-only."""

from reprogate.project.config.project import Project
from reprogate.project.journal import Journal
from reprogate.project.stored.results import Results


def recall(project: Project) -> list[str]:
    """Give the ids of the cells that were red, or could not be judged, when they last ran."""
    return _journal(project).entries


def remember(project: Project, results: Results, recorded: bool) -> None:
    """Save the ids of red and unjudged cells, keeping earlier ones that this run left out."""
    journal = _journal(project)
    whole = not results.shards and not any(selection.narrowed for selection in results.selections)
    kept = set() if whole else set(journal.entries) - {cell.id for cell in results.cells}
    bad = {cell.id for cell in results.cells if cell.red or cell.verdict == "error"}
    journal.entries = sorted(kept if recorded else kept | bad)
    journal.save()


def _journal(project: Project) -> Journal[list[str]]:
    return Journal("last-failed", bytes((project.file or project.root).resolve()), list[str])
