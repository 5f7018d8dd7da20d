"""Finding what an earlier run of a program left, such as a checkpoint or a cache of features.

A name cannot tell a leftover from a pretrained model or a settings file, so an experiment does. A
leftover is something that the program reads if it is there, and makes for itself if it is not.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from reprogate.runtime.places import is_users
from reprogate.runtime.source_words import is_source
from reprogate.runtime.workspace import Workspace

_MOST_RUNS = 8
_SYSTEM = ("/bin/", "/etc/", "/lib/", "/lib64/", "/run/", "/sbin/", "/usr/", "/var/cache/")
_BINARY = (".so", ".dll", ".pyd")


class Files(NamedTuple):
    """What one run did with the user's files."""

    succeeded: bool
    code: Sequence[Path]  # the user's source files that it read
    others: Sequence[Path]  # what else it read, apart from its rows, libraries and downloads
    written: Collection[Path]
    missed: Sequence[Path]

    @classmethod
    def of(cls, workspace: Workspace, succeeded: bool, rows: Collection[Path] = ()) -> Files:
        root = os.getcwd() + os.sep
        read = [
            file
            for file, named in workspace.read().items()
            if named not in rows and is_users(str(file))
            if str(file).startswith(root) or not _is_installed(file)
        ]
        others = [f for f in read if not (is_source(f) or workspace.is_shared(f) or _is_tools(f))]
        code = list(filter(is_source, read))
        return cls(succeeded, code, others, workspace.written().keys(), workspace.missed())


def find_leftovers(
    suspects: Sequence[Path], needed: Collection[Path], run: Callable[[Sequence[Path]], Files]
) -> list[Path]:
    """Hide the suspects, and return those that the program then makes again.

    ``run`` runs it with some paths hidden. If it fails, the last of them that it looked for is
    taken for an input, though first its whole folder is hidden: many programs go by the folder.
    A folder that contains a ``needed`` file stays.
    """
    hidden, inputs = list(suspects), list(needed)
    as_folder: dict[Path, list[Path]] = {}  # each folder that was tried, and its suspects
    for _ in range(_MOST_RUNS):
        if not hidden:
            break
        files = run(hidden)
        if files.succeeded:
            return [each for each in hidden if _is_made(each, files.written)]
        last = next((each for each in reversed(files.missed) if each in hidden), hidden[-1])
        folder = last if last in as_folder else last.parent
        inside = [each for each in hidden if each.is_relative_to(folder)]
        if any(each.is_relative_to(folder) for each in (Path.cwd(), Path.home(), *inputs)):
            inputs.append(last)
            hidden.remove(last)
        elif folder in as_folder:
            inputs += as_folder[folder]
            hidden.remove(folder)
        else:
            as_folder[folder] = inside
            hidden = [*(each for each in hidden if each not in inside), folder]
    return []


def _is_made(hidden: Path, written: Collection[Path]) -> bool:
    """A checkpoint's name may contain its step, which is another on other rows."""
    unnumbered = str.maketrans("", "", "0123456789")
    shape = str(hidden).translate(unnumbered) + os.sep
    return any((str(each).translate(unnumbered) + os.sep).startswith(shape) for each in written)


def _is_installed(file: Path) -> bool:
    return str(file).startswith((*_SYSTEM, sys.prefix + os.sep, sys.base_prefix + os.sep))


def _is_tools(file: Path) -> bool:
    """Say whether a file is compiled code, or belongs to git or a venv."""
    compiled = any(suffix in _BINARY for suffix in file.suffixes) or os.access(file, os.X_OK)
    in_venv = any((folder / "pyvenv.cfg").exists() for folder in list(file.parents)[:2])
    return (compiled and _is_program(file)) or in_venv or ".git" in file.parts


def _is_program(file: Path) -> bool:
    """On some file systems every file is executable, so the first bytes must say so too."""
    try:
        with file.open("rb") as stream:
            return stream.read(4).startswith((b"\x7fELF", b"MZ", b"#!"))
    except OSError:
        return False
