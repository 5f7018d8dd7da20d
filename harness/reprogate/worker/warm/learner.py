"""The server's side of a warm command: importing the libraries that its cells import."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from reprogate.worker.protocol import Launch, Warmth
from reprogate.worker.warm.recorder import REMARK
from reprogate.worker.warm.safety import why_not_fork

_QUIET_SECONDS = 0.5


class Learner:
    """Follows the first cell's list of imports while that cell still runs.

    So the libraries load in both processes at once, and the other cells wait for them only once.
    """

    def __init__(self, launch: Launch, importing: Callable[[str | None], None]) -> None:
        self.problem: str | None = None  # why forking is no longer safe
        self.remark: str | None = None
        self._launch = launch
        self._importing = importing
        self._temp = launch["temp"] or tempfile.mkdtemp()
        self._file = Path(self._temp, "imports")
        self._file.touch()
        self._done = 0
        self._last_news: float | None = None

    @property
    def quiet(self) -> bool:
        """Whether the first cell has gone so long without an import that it is training by now."""
        self._last_news = self._last_news or time.monotonic()
        return time.monotonic() - self._last_news > _QUIET_SECONDS

    def warmth(self) -> Warmth:
        """Let a cell fork. Every cell adds to the list, since the first may have stopped early."""
        return Warmth(record=str(self._file), environ=dict(os.environ))

    def catch_up(self) -> None:
        """Import whatever the list has gained."""
        lines = self._file.read_text(encoding="utf-8").split("\n")[self._done : -1]
        if not lines or self.problem:
            return
        self._done += len(lines)
        # A script sees its own folder, and not the config's.
        for folder in self._launch["path"]:
            sys.path.remove(folder)
        tempfile.tempdir = self._temp  # importing torch leaves a temporary folder behind
        gc.disable()  # collecting takes a tenth of the time of importing, and frees little
        for line in lines:
            if line.startswith(REMARK):
                self.remark = line[len(REMARK) :]
            elif line not in sys.modules:
                self._import(line)
        tempfile.tempdir = None
        sys.path[:0] = self._launch["path"]
        gc.enable()
        self.problem = why_not_fork()
        gc.freeze()  # keeps the children's collections from copying every shared page
        self._last_news = time.monotonic()

    def _import(self, module: str) -> None:
        self._importing(module)
        signal.alarm(int(self._launch["import_timeout"]) + 1)
        with contextlib.suppress(BaseException):  # each cell then meets the error for itself
            importlib.import_module(module)
        signal.alarm(0)
        self._importing(None)
