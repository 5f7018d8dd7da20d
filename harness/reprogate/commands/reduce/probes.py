"""Running the user's command on candidate files."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from reprogate.api.stops import Unjudged
from reprogate.errors import UsageError
from reprogate.runtime.launch import Command, Recording, launch
from reprogate.runtime.leftovers import Files
from reprogate.runtime.workspace import Workspace

DATA = "{data}"


class OutOfBudget(Exception):
    """The time for the whole reduction has run out."""


class Probes:
    """Runs the command on candidate files. Each run has a workspace of its own.

    The command's output is never shown or stored: it may quote the data.
    """

    def __init__(
        self,
        command: Sequence[str],
        name: str,
        budget: float | None,
        timeout: float | None,
        writable: Sequence[str],
    ) -> None:
        self.runs = 0
        self.timeout = timeout
        self._command = command
        self._name = name
        self._writable = writable
        self.code: set[Path] = set()  # the user's source files that it has read
        self._deadline = time.monotonic() + budget if budget is not None else float("inf")
        self._cancelled = threading.Event()

    def run(self, files: Sequence[bytes]) -> list[Recording]:
        """Run on all the files at once. However this ends, no process or file is left."""
        if files and time.monotonic() >= self._deadline:
            raise OutOfBudget
        self.runs += len(files)
        with ThreadPoolExecutor(max(1, len(files))) as threads:
            try:
                return list(threads.map(self._run, files))
            except BaseException:
                self._cancelled.set()
                raise

    def _run(self, content: bytes) -> Recording:
        limit = time.monotonic() + (self.timeout or float("inf"))

        def give_up() -> bool:
            return self._cancelled.is_set() or time.monotonic() > min(limit, self._deadline)

        try:
            with Workspace.create(self._writable) as workspace:
                file = workspace.folder / "data" / self._name
                file.parent.mkdir()
                file.write_bytes(content)
                words = [word.replace(DATA, str(file)) for word in self._command]
                ending = launch(Command(words), workspace, give_up)
                self.code.update(Files.of(workspace, ending.stop is None).code)
        except Unjudged as error:
            raise UsageError(str(error)) from None
        except OSError as error:
            raise UsageError(f"cannot make a workspace: {error.strerror}. Set TMPDIR.") from None
        if ending.stop and ending.stop.kind == "timeout" and time.monotonic() <= limit:
            raise OutOfBudget
        return ending
