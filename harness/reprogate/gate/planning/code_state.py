"""Telling which version of the user's code is in a folder, so that shards cannot mix versions."""

import hashlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from reprogate.project.stored.results import CodeState
from reprogate.system.venv import is_tools_folder

# Of the files that git does not track, only these count: a run's own outputs lie among the rest.
_SOURCES = (
    *(".py", ".ipynb", ".sh", ".r", ".jl", ".js", ".ts"),
    *(".cs", ".fs", ".java", ".rs", ".go", ".c", ".cc", ".cpp", ".cu", ".h"),
)


def code_state(root: Path, outputs: list[Path]) -> CodeState:
    """Return the commit, and a digest of what differs from it, apart from the files ``outputs``."""
    commit = _git(root, "rev-parse", "--verify", "HEAD")
    if commit is None:
        names = [name for name in _walk(root) if name.lower().endswith(_SOURCES)]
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


def _walk(root: Path) -> Iterator[str]:
    for folder, below, names in os.walk(root):
        below[:] = [each for each in below if not _is_foreign(Path(folder, each))]
        yield from (os.path.relpath(Path(folder, name), root) for name in names)


def _file_digest(file: Path) -> bytes:
    if not (file.is_file() and os.access(file, os.R_OK)):  # deleted, or a changed submodule
        return b""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
