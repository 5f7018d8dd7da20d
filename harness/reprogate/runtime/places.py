"""Finding the last place in the user's own code on the way to a failure."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import linecache
import os
import re
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path

from reprogate.api.findings import Where
from reprogate.api.stops import Fail, Stopped
from reprogate.runtime.final_error import Frame
from reprogate.runtime.protocol import Place

_CELL = re.compile(r"(.*\.ipynb)#cell=(\d+)")  # how run_notebook names a frame
_LONGEST_SOURCE = 300


class StoppedAt(Stopped):
    """A command's error, with the user's line."""

    def __init__(self, stop: Stopped, where: Place | None, step: str) -> None:
        super().__init__(stop.summary, "; ".join(filter(None, [stop.detail, step])), stop.kind)
        self.where = where


def is_library(file: str, own: str = "") -> bool:
    """Say whether a file is installed or part of Python, and not in the user's package ``own``."""
    parts = Path(file).parts
    for marker in ("site-packages", "dist-packages"):
        if marker in parts[:-1]:
            return parts[parts.index(marker) + 1].removesuffix(".py") != own
    return file.startswith(sysconfig.get_path("stdlib") + os.sep)


def is_users(file: str, own: str = "") -> bool:
    """Say whether a file is neither a library nor part of reprogate."""
    if is_library(file, own):
        return False
    specs = map(importlib.util.find_spec, ("reprogate", "reprogate_repros", "reprogate_fixtures"))
    ours = tuple(os.path.dirname(spec.origin) + os.sep for spec in specs if spec and spec.origin)
    return not file.startswith(ours)


def users_place(frames: Sequence[Frame], roots: Sequence[Path], own: str = "") -> Place | None:
    """Give the innermost frame under one of ``roots``, or else in any other code of the user's."""
    found = []
    for named, line in reversed(frames):
        cell = _CELL.fullmatch(named)
        file = _locate(cell[1] if cell else named, roots)
        if file and is_users(str(file), own):
            root = next((root for root in roots if root in file.parents), None)
            number = int(cell[2]) if cell else None
            shown = str(file.relative_to(root) if root else file)
            source = _source(file, number, line).strip()[:_LONGEST_SOURCE]
            found.append((root is None, Place(file=shown, line=line, cell=number, source=source)))
    return min(found, key=lambda each: each[0])[1] if found else None


def users_line(frames: Sequence[Frame], own: str = "") -> Where | None:
    """The same for the working folder, as a finding has it."""
    place = users_place(frames, [Path.cwd()], own)
    return Where(place["file"], place["line"], place["cell"]) if place else None


def frame_in_notebook(notebook: Path, line: int, text: str) -> Frame:
    """Find the cell that holds a line which a kernel ran, best at the same line number."""
    found = [
        (abs(number - line), f"{notebook}#cell={position}", number)
        for position, cell in enumerate(json.loads(notebook.read_bytes())["cells"], 1)
        for number, written in enumerate("".join(cell["source"]).split("\n"), 1)
        if cell["cell_type"] == "code" and written.strip() == text.strip()
    ]
    return min(found)[1:] if found else ("", line)


def place_of(error: BaseException, own: str) -> Place | None:
    """Give the user's line behind a failure that was raised in this process."""
    if isinstance(error, Fail) and error.line:
        file, line, cell = error.line.file, error.line.line, error.line.cell
        source = _source(Path.cwd() / file, cell, line).strip()[:_LONGEST_SOURCE]
        return Place(file=file, line=line, cell=cell, source=source)
    cause: BaseException | None = error
    while isinstance(cause, Fail) and not isinstance(cause, StoppedAt):
        cause = cause.__cause__
    if cause is None or isinstance(cause, StoppedAt):
        return cause.where if cause else None
    frames = [
        (each.filename, each.lineno or 0) for each in traceback.extract_tb(cause.__traceback__)
    ]
    if isinstance(cause, SyntaxError) and cause.filename:
        frames.append((cause.filename, cause.lineno or 0))
    return users_place(frames, [Path.cwd()], own)


def _locate(named: str, roots: Sequence[Path]) -> Path | None:
    """Find a frame's file. A .NET assembly names its sources where they lay when it was built."""
    parts = re.split(r"[/\\]", named) if named.endswith((".cs", ".fs", ".vb")) else []
    tails = [root.joinpath(*parts[at:]) for at in range(1, len(parts)) for root in roots]
    found = next(filter(os.path.isfile, [roots[0] / named, *tails]), None)
    return Path(os.path.normpath(found)) if found else None


def _source(file: Path, cell: int | None, line: int) -> str:
    if cell is None:
        return linecache.getline(str(file), line)
    with contextlib.suppress(OSError, ValueError, LookupError):
        source = json.loads(file.read_bytes())["cells"][cell - 1]["source"]
        return "".join(source).split("\n")[line - 1]
    return ""
