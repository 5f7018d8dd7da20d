"""Running a command once under the observer, and collecting what its processes noted."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reprogate.api.stops import Unjudged
from reprogate.errors import UsageError
from reprogate.runtime.launch import Command, Recording, Sink, launch
from reprogate.runtime.observer import live, startup
from reprogate.runtime.output import Excerpt
from reprogate.runtime.source_words import files_named
from reprogate.runtime.workspace import Workspace

Notes = dict[str, Any]
_LOG_BYTES = 2 << 20, 8 << 20
_DEFAULTS = {"PYTHONFAULTHANDLER": "1", "PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class Run:
    """A finished command. ``processes`` has the notes of each Python process, as they ended."""

    words: Sequence[str]
    ending: Recording
    log: bytes  # both streams: of a long one, the start and the end
    reports: Path  # the observer's, on training
    processes: Sequence[Notes]
    workspace: Workspace | None

    @property
    def exit_code(self) -> int:
        code = self.ending.code or 0
        return 128 - code if code < 0 else code

    @property
    def main(self) -> Notes:
        """The notes of the process whose error ended the command, or else of the last one."""
        summary = self.ending.stop.summary if self.ending.stop else ""
        said = summary.partition("\n")[0].partition(": ")[2] or summary
        crashed = [each for each in self.processes if each.get("chain")]
        fatal = (each for each in crashed if said[:80] in each["chain"][-1]["error"])
        last = self.processes[-1] if self.processes else {}
        return next(fatal, {name: value for name, value in last.items() if name != "chain"})

    @property
    def code(self) -> list[Path]:
        """The source files that its tracebacks name, and the user's modules that it imported."""
        own = (Path(file) for each in self.processes for file in each.get("modules", ()))
        return [*files_named(self.ending.output), *own]

    @property
    def opened(self) -> list[Path]:
        """The data files that it opened, or that its words name."""
        named = (part for word in self.words for part in word.split("="))
        files = [each for each in named if each.lower().endswith(live.DATA_SUFFIXES)]
        files += [file for each in self.processes for file in each["opened"]]
        return list(dict.fromkeys(Path(file).absolute() for file in files))


@contextlib.contextmanager
def observed(
    words: Sequence[str],
    environ: Mapping[str, str],
    sinks: tuple[Sink, Sink] | None = None,
    writable: Sequence[str] = (),
) -> Iterator[Run]:
    """Run a command in a workspace or, with ``sinks`` for its two streams, as the user would."""
    log = Excerpt(*_LOG_BYTES)
    stdout, stderr = ([log.add, sink] for sink in sinks) if sinks else ([log.add], [log.add])
    with contextlib.ExitStack() as stack:
        folder, watching = Path(os.devnull), {**_DEFAULTS, **environ}
        with contextlib.suppress(OSError):  # on a full disk it runs all the same, unobserved
            made = tempfile.TemporaryDirectory(prefix="reprogate-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(made))
            watching |= {**startup.variables(environ, str(folder)), live.FOLDER: str(folder)}
        workspace = (
            None if sinks else stack.enter_context(Workspace.create([*writable, str(folder)]))
        )
        try:
            ending = launch(
                Command(words, environ=watching, stdout=stdout, stderr=stderr), workspace
            )
        except Unjudged as error:
            raise UsageError(str(error)) from None
        files = sorted(folder.glob(f"*{live.SUFFIX}"), key=lambda file: file.stat().st_mtime_ns)
        yield Run(words, ending, log.content(), folder, list(map(_read_notes, files)), workspace)


def _read_notes(file: Path) -> Notes:
    notes: Notes = {"opened": []}
    for line in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # a process may be killed in the middle of a line
            note = json.loads(line)
            notes["opened"] += [note.pop("opened")] if "opened" in note else []
            notes |= note
    return notes
