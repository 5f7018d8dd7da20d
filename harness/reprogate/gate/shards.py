"""Splitting a plan into shards, and checking that saved shards are of one plan and one commit."""

import hashlib
import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reprogate.errors import UsageError
from reprogate.gate.plan import Plan
from reprogate.project.stored.results import CodeState, Results, Shards
from reprogate.system.venv import is_tools_folder, walk_files

_MOST_NAMED = 10


def take_shard(
    plan: Plan, index: int, count: int, inputs: object, baseline: object, code: CodeState | None
) -> Plan:
    """Keep every ``count``-th cell. ``inputs`` is JSON of all else that decides the outcomes."""
    ids = {key.id: key.data for key in plan.cells}
    digest, baselines = _digest([list(ids), inputs]), [_digest(baseline)]
    shards = Shards(
        held=[index], count=count, plan=digest, baselines=baselines, code=code, cells=ids
    )
    return replace(plan, cells=dict(list(plan.cells.items())[index - 1 :: count]), shards=shards)


def join_shards(files: Sequence[tuple[Path, Results]]) -> Shards | None:
    """Say which shards the files have together, or refuse them. ``None`` if none is a shard."""
    first, plan = next(((path, part.shards) for path, part in files if part.shards), (None, None))
    if plan is None:
        return None
    file_of: dict[int, Path] = {}
    for path, part in files:
        if part.shards is None or (part.shards.plan, part.shards.count) != (plan.plan, plan.count):
            raise UsageError(
                f"{path} is from another plan than {first}: {_difference(plan, part.shards)}. "
                "Run every shard with the same config, flags, data and release of reprogate."
            )
        if part.shards.code != plan.code:
            raise UsageError(
                f"{path} ran {part.shards.code or 'unrecorded code'}, and {first} ran "
                f"{plan.code or 'unrecorded code'}. Run every shard on the same state of your code."
            )
        for index in part.shards.held:
            if index in file_of:
                raise UsageError(
                    f"shard {index}/{plan.count} is in both {file_of[index]} and {path}. "
                    "Give each shard only once."
                )
            file_of[index] = path
        own = [id for at, id in enumerate(plan.cells) if at % plan.count + 1 in part.shards.held]
        if sorted(own) != sorted(cell.id for cell in part.cells if cell.planned):
            raise UsageError(
                f"{path} does not hold the cells of shard {part.shards}. Run it again."
            )
    baselines = {each for _, part in files if part.shards for each in part.shards.baselines}
    return plan.model_copy(update={"held": sorted(file_of), "baselines": sorted(baselines)})


def absence(shards: Shards) -> str | None:
    """Return a message that names the missing shards, or ``None`` if all are there."""
    absent = [index for index in range(1, shards.count + 1) if index not in shards.held]
    named = ", ".join(f"{index}/{shards.count}" for index in absent[:_MOST_NAMED])
    more = ", ..." if absent[_MOST_NAMED:] else ""
    return f"shard {named}{more} is absent, so its cells were not judged" if absent else None


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _difference(plan: Shards, other: Shards | None) -> str:
    if other is None:
        return "it is no shard"
    if other.count != plan.count:
        return f"it is one of {other.count} shards, not of {plan.count}"
    odd = min(plan.cells.keys() ^ other.cells.keys(), default=None)
    return f"only one has the cell {odd}" if odd else "their config, flags or data differ"


# Of the files that git does not track, only these count: a run's own outputs lie among the rest.
_SOURCES = (
    *(".py", ".ipynb", ".sh", ".r", ".jl", ".js", ".ts"),
    *(".cs", ".fs", ".java", ".rs", ".go", ".c", ".cc", ".cpp", ".cu", ".h"),
)


def code_state(root: Path, outputs: list[Path]) -> CodeState:
    """Return the commit, and a digest of what differs from it, apart from the files ``outputs``."""
    commit = _git(root, "rev-parse", "--verify", "HEAD")
    if commit is None:
        files = (os.path.relpath(file, root) for file in walk_files(root, _is_foreign))
        names = [name for name in files if name.lower().endswith(_SOURCES)]
    else:
        top = _git(root, "rev-parse", "--show-cdup") or ""
        # Not `git diff`, which rewrites the index.
        changed = _git(root, "status", "--porcelain", "-z", "-uno", "--no-renames") or ""
        untracked = _git(root, "ls-files", "--others", "--exclude-standard", "-z") or ""
        names = [top + name[3:] for name in changed.split("\0") if name]
        names += [name for name in untracked.split("\0") if _is_own_source(root, name)]
    skipped = {path.resolve() for path in outputs}
    names = sorted(name for name in names if (root / name).resolve() not in skipped)
    digest = hashlib.sha256()
    for name in names:
        digest.update(os.fsencode(name) + b"\0" + _file_digest(root / name))
    return CodeState(commit=commit, changes=digest.hexdigest()[:12] if names else None)


def committed_files(root: Path, paths: Sequence[Path]) -> list[str]:
    """Return the names of those files, at or below these paths, that git tracks."""
    inside = [str(each) for each in paths if each.is_relative_to(root)]
    tracked = _git(root, "--literal-pathspecs", "ls-files", "-z", "--", *inside) if inside else None
    return (tracked or "").split("\0")


def _git(root: Path, *arguments: str) -> str | None:
    try:
        ran = subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=root, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(ran.stdout).strip("\n")


def _is_own_source(root: Path, name: str) -> bool:
    folders = (root / folder for folder in Path(name).parents[:-1])
    return name.lower().endswith(_SOURCES) and not any(map(_is_foreign, folders))


def _is_foreign(folder: Path) -> bool:
    return is_tools_folder(folder) or folder.name.startswith(".")


def _file_digest(file: Path) -> bytes:
    if not (file.is_file() and os.access(file, os.R_OK)):  # deleted, or a changed submodule
        return b""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
