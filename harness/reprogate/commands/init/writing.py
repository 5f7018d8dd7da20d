"""``init`` from start to end: observe the command, draft its config, prove that, and write it."""

import os
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reprogate.commands.init.draft import Draft, make_draft
from reprogate.commands.init.inputs import find_inputs
from reprogate.commands.init.observation import Observation, Runs
from reprogate.commands.init.roles import by_printed_score, without_leftovers
from reprogate.errors import UsageError, require_posix
from reprogate.gate.planning.code_state import committed_files
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly
from reprogate.output.privacy.door import Door
from reprogate.project.config import variables
from reprogate.project.config.file import FILE_NAME
from reprogate.project.config.project import load_project, project_of
from reprogate.project.files import check_writable, write_atomically
from reprogate.project.plugins import load_catalogue
from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.results import Results
from reprogate.text import encodable

FILE = Path(FILE_NAME)


@dataclass(frozen=True)
class Written:
    """A config that was written, with its run of the control unless it could not run."""

    text: str
    draft: Draft
    proof: Results | None

    @property
    def passes(self) -> bool:
        return self.proof is not None and self.proof.cells[0].outcome == "pass"


def write_starter() -> None:
    """Write a config in which everything is commented out."""
    _check_absent()
    write_atomically(FILE, Path(__file__).with_name("starter.toml").read_bytes(), "the config")


def write_for_command(
    command: Sequence[str], writable: Sequence[Path], door: Door, tell: Callable[[str], None]
) -> Written:
    """Write the first config that passes the control, or else the likeliest."""
    require_posix("init with a command")
    _check_absent()
    root = Path.cwd()
    tell("running your command once, in a workspace that leaves your files as they are")
    with Runs(command, root, list(map(os.path.abspath, writable))) as runs:
        seen = without_leftovers(runs.observe(echo=True).require_success(), runs, tell)
        door.admit_command(seen.words)
        door.admit_files(seen.files.code)
        door.admit(*committed_files(root, [*seen.named.values(), *seen.read]))
        drafts, likeliest = _drafts(seen, runs, door, tell)
    tried: list[Written] = []
    for draft in drafts:
        draft.keys |= {"writable": list(map(str, writable))}
        # Some programs learn only real text, so the user's own rows are the last resort.
        texts = [draft.toml(labels) for labels in draft.labels]
        texts += [draft.toml(labels, own_rows=True) for labels in draft.labels[-1:]]
        for text in texts:
            tell(f"proving the config with {CONTROL}" + f", attempt {len(tried) + 1}" * bool(tried))
            tried.append(Written(text, draft, _prove(encodable(text), draft, root, tell)))
            cell = tried[-1].proof and tried[-1].proof.cells[0]
            if not cell or cell.outcome != "fail" or cell.fault == "hang":
                break
        if tried and tried[-1].passes:
            break
    fallback = [each for each in tried if each.draft is likeliest]
    written = [*(each for each in tried if each.passes), *fallback][:1]
    chosen = written[0] if written else Written(likeliest.toml(), likeliest, None)
    variables.remember(root, chosen.draft.variables.private)
    write_atomically(FILE, encodable(chosen.text).encode(), "the config")
    return chosen


def _drafts(
    seen: Observation, runs: Runs, door: Door, tell: Callable[[str], None]
) -> tuple[list[Draft], Draft]:
    """List the drafts to prove, and the one to write if none passes.

    With predictions, the proof itself fails if the files' roles are swapped. Without, it would not.
    """
    taken, readings = set(load_catalogue().targets), find_inputs(seen)
    drafts = [make_draft(seen, each, taken, door) for each in readings]
    drafts = drafts or [make_draft(seen, None, taken, door)]
    predicting = [each for each in drafts if each.has_predictions]
    is_named = bool(readings) and readings[0].is_named
    if drafts[0].has_predictions or (predicting and not is_named):
        return predicting, predicting[0]
    chosen = drafts[0]
    if readings[1:] and not is_named:
        tell("running it twice more, to see which file it trains on")
        one, other = readings[:2]
        is_read_first = seen.read.index(one.train.path) < seen.read.index(other.train.path)
        is_larger = one.train.table.rows > other.train.table.rows
        found = by_printed_score(seen, one, other, runs)
        if found:
            chosen = drafts[found is other]
        elif not (is_read_first and is_larger):
            files = " or ".join(seen.shown(each.train.path) for each in (one, other))
            chosen = make_draft(seen, None, taken, door, f"Nothing shows whether it is {files}")
    return [*predicting, chosen], chosen


def _prove(text: str, draft: Draft, root: Path, tell: Callable[[str], None]) -> Results | None:
    os.environ.update({**draft.variables.private, **draft.variables.secret})
    try:
        project = project_of(tomllib.loads(text), root, FILE)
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
