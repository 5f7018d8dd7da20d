"""``init`` from start to end: observe the command, draft its config, prove that, and write it."""

import tempfile
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reprogate.config.file import FILE_NAME
from reprogate.config.project import Config, Project, load_project
from reprogate.errors import UsageError, require_posix
from reprogate.matrix.cell_key import CONTROL
from reprogate.matrix.results import Results
from reprogate.messages.text import encodable
from reprogate.storage.atomic import check_writable, write_atomically
from reprogate.storage.documents import validate

FILE = Path(FILE_NAME)


@dataclass(frozen=True)
class Written:
    """A config that was written, with its run of the control unless it could not run."""

    text: str
    proof: Results | None


def write_starter() -> None:
    """Write a config in which everything is commented out."""
    _check_absent()
    write_atomically(FILE, Path(__file__).with_name("starter.toml").read_bytes(), "the config")


def write_for_command(command: Sequence[str], tell: Callable[[str], None]) -> Written:
    """Write the first config that passes the control, or else the first that was tried."""
    require_posix("init with a command")
    from reprogate.catalogue.plugins import load_catalogue
    from reprogate.initialising.draft import make_draft
    from reprogate.initialising.observation import observe

    _check_absent()
    root = Path.cwd()
    tell("running your command once, in a private copy of this folder")
    with tempfile.TemporaryDirectory(prefix="reprogate-", ignore_cleanup_errors=True) as work:
        seen = observe(command, root, Path(work).resolve())
        draft = make_draft(seen, root, set(load_catalogue().targets))
    # Some programs learn only real text, so the user's own rows are the last resort.
    texts = [draft.toml(labels) for labels in draft.labels]
    texts += [draft.toml(labels, own_rows=True) for labels in draft.labels[-1:]]
    tried: list[Written] = []
    for text in texts:
        tell(f"proving the config with {CONTROL}" + f", attempt {len(tried) + 1}" * bool(tried))
        tried.append(Written(text, _prove(encodable(text), root, tell)))
        cell = tried[-1].proof and tried[-1].proof.cells[0]
        if not cell or cell.outcome != "fail" or cell.fault == "hang":
            break
    passed = [each for each in tried if each.proof and each.proof.cells[0].outcome == "pass"]
    written = [*passed, *tried, Written(draft.toml(), None)][0]
    write_atomically(FILE, encodable(written.text).encode(), "the config")
    return written


def _prove(text: str, root: Path, tell: Callable[[str], None]) -> Results | None:
    from reprogate.running.request import Request
    from reprogate.running.steps import run_quietly

    try:
        project = Project(validate(Config, tomllib.loads(text), "the config"), root, FILE)
        request = Request(scenarios=[CONTROL]).with_data_of(project)
        return run_quietly(replace(request, gated=False), project)
    except (UsageError, tomllib.TOMLDecodeError) as error:
        tell(f"it cannot run yet: {error}")
        return None


def _check_absent() -> None:
    existing = FILE if FILE.exists() or FILE.is_symlink() else load_project().file
    if existing is not None and existing.parent == Path():
        raise UsageError(f"{existing} already configures reprogate here. Edit it, or remove it.")
    check_writable(FILE, "the config")
