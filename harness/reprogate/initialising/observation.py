"""Running the user's command once in a private copy, to see which files it reads and writes."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reprogate.api.stops import Unjudged
from reprogate.errors import UsageError
from reprogate.executors.local import TELEMETRY_OFF
from reprogate.messages.text import one_line
from reprogate.worker.commands import run_command
from reprogate.worker.places import users_place
from reprogate.worker.targets import run_notebook
from reprogate.worker.targets.project_copy import copy_project
from reprogate.worker.targets.reads import mark_unread, was_read

_MOST_BYTES = 8 * 1024**3  # it is copied once, where a cell's copy is made many times
_TOKEN = re.compile(r"""[^\s=,;'"<>|&]+""")


@dataclass(frozen=True)
class Observation:
    """One successful run. Its paths are absolute, and those of the project lie in ``copy``."""

    words: Sequence[str]
    copy: Path
    named: dict[str, Path]  # each part of the command that may be a path
    folders: set[Path]  # those of them that were folders before the run
    read: list[Path]
    written: list[Path]
    stdout: Path
    output: str
    sees_reads: bool  # false on a file system that keeps no access times

    def shown(self, path: Path) -> str:
        """Give a path as the user knows it."""
        return str(path.relative_to(self.copy) if path.is_relative_to(self.copy) else path)


def observe(command: Sequence[str], root: Path, work: Path) -> Observation:
    """Run the command in a copy of ``root`` under ``work``, passing its output on."""
    # A path into the project must lead into the copy, and one out of it to where it really is.
    inside = re.compile(rf"(?<![^\s='\"]){re.escape(str(root))}(/|$)")
    words = [inside.sub(lambda found: "" if found[1] else ".", word) for word in command]
    above = re.compile(r"(?<![^\s='\"])(?=\.\./)")
    words = [above.sub(lambda _: f"{root}/", word) for word in words]
    try:
        copy = copy_project(root, work / "project", [], most_bytes=_MOST_BYTES)
        named = {part: Path(os.path.normpath(copy / part)) for part in _parts(words)}
        named = {part: path for part, path in named.items() if not copy.is_relative_to(path)}
        folders = set(filter(os.path.isdir, named.values()))
        # Shared places are only looked at: their access times are not ours to reset.
        shared = [p for p in named.values() if not Path(os.path.realpath(p)).is_relative_to(copy)]
        own = _stamps([copy])
        sees_reads = False not in [mark_unread(file) for file in own if file.stat().st_size]
        before = own | _stamps(shared)
        notebook = [sys.executable, run_notebook.__file__, str(copy / words[0])]
        environ = {**os.environ, **TELEMETRY_OFF, "PWD": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
        ending = run_command(
            notebook if is_notebook(words) else words,
            copy,
            environ,
            echo=True,
            give_up=lambda: False,
            stdout=work / "stdout",
        )
    except Unjudged as error:
        raise UsageError(str(error)) from None
    if ending.stop:
        place = users_place(ending.frames, [copy])
        where = f" at {place['file']}:{place['line']}" if place else ""
        raise UsageError(
            f"the command failed{where}, so nothing was written. Give one that works in this "
            f"folder. It said: {one_line(str(ending.stop))}"
        )
    written = [
        file for file, stamp in _stamps([copy, *shared]).items() if before.get(file) != stamp
    ]
    read = [
        file
        for file in before
        if file not in written and file.exists()
        if (was_read(file) if sees_reads and file in own else file in named.values())
    ]
    return Observation(
        words, copy, named, folders, read, written, work / "stdout", ending.output, sees_reads
    )


def is_notebook(words: Sequence[str]) -> bool:
    return len(words) == 1 and words[0].endswith(".ipynb")


def _parts(words: Sequence[str]) -> list[str]:
    """List the words, the values of ``--flag=value``, and the words of any script among them."""
    parts = [part for w in words[1:] for part in (w, w.partition("=")[2], *_TOKEN.findall(w))]
    return [
        part
        for part in parts
        if part and part[0] != "-" and len(part.encode("utf-8", "replace")) < 250
    ]


def _stamps(places: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """Give the size and time of each file at or under these places, leaving links aside."""
    files = []
    for place in places:
        files += [place] if os.path.isfile(place) else []
        for folder, _, names in os.walk(place):
            files += [Path(folder, n) for n in sorted(names) if not Path(folder, n).is_symlink()]
    found = ((file, file.stat()) for file in files if os.path.isfile(file))
    return {file: (status.st_size, status.st_mtime_ns) for file, status in found}
