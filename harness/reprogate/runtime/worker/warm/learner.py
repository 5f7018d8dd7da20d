"""The server's side of a warm command: importing the libraries that its cells import."""

from __future__ import annotations

import contextlib
import errno
import gc
import importlib
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from reprogate.runtime.protocol import Launch, Warmth
from reprogate.runtime.worker.warm.recorder import REMARK
from reprogate.runtime.worker.warm.safety import why_not_fork
from reprogate.system.signals import time_limit

_QUIET_SECONDS = 0.5
_CHANGES = ("open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate")
_WRITING = os.O_WRONLY | os.O_RDWR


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
        self._writable: Sequence[str] = ()
        self._last_news: float | None = None
        self._module: str | None = None  # the one that is being imported
        sys.addaudithook(self._refuse_writes)

    @property
    def quiet(self) -> bool:
        """Whether the first cell has gone so long without an import that it is training by now."""
        self._last_news = self._last_news or time.monotonic()
        return time.monotonic() - self._last_news > _QUIET_SECONDS

    def warmth(self, writable: Sequence[str]) -> Warmth:
        """Let a cell fork. Every cell adds to the list, since the first may have stopped early."""
        self._writable = [os.path.expanduser(each) for each in writable]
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
        self.problem = self.problem or why_not_fork()
        gc.freeze()  # keeps the children's collections from copying every shared page
        self._last_news = time.monotonic()

    def _import(self, module: str) -> None:
        self._importing(module)
        self._module = module
        # After an error, each cell meets it for itself.
        with time_limit(self._launch["import_timeout"] + 1), contextlib.suppress(BaseException):
            importlib.import_module(module)
        self._module = None
        self._importing(None)

    def _refuse_writes(self, event: str, arguments: tuple[Any, ...]) -> None:
        """This process has no workspace, so an import that writes must happen in each cell."""
        if self._module is None or event not in _CHANGES:
            return
        if isinstance(arguments[0], int) or (event == "open" and not arguments[2] & _WRITING):
            return
        path = os.path.realpath(os.fsdecode(arguments[0]))
        ours = (self._temp, sys.pycache_prefix or self._temp, "/dev", "/proc", *self._writable)
        is_ours = any(Path(path).is_relative_to(os.path.realpath(each)) for each in ours)
        if not (is_ours or (event == "os.mkdir" and os.path.isdir(path))):
            self.problem = f"importing {self._module} writes files"
            raise PermissionError(errno.EACCES, self.problem, path)
