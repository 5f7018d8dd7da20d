"""The process above a user's program: it gives it its view, and sees that nothing outlives it.

A keeper ends as its program did. It reads orders from a pipe, one byte each. If that pipe closes
without one, whoever started it was killed, and the keeper also removes that one's files.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from . import descendants
from .signals import RELAYED, STOPPING, end_with
from .view import MARK, View

STOP = 0  # any other order is a signal to pass on
CANNOT_RUN, CANNOT_PROTECT = "run", "protect"

_SAME_MOMENT_SECONDS = 0.25
# How long the processes that an attached program leaves may write nothing, and take in all.
_AFTER_ITS_END, _AFTER_TERMINATE, _AFTER_AN_INTERRUPTION = (2, 30), (10, 60), (10, 3600)


class KeptProgram(NamedTuple):
    words: list[str]
    folder: str
    environ: dict[str, str]
    # If it shares the user's terminal, and so gets time to save: the far ends of its two streams.
    attached: list[int]
    store: str | None = None  # of its view
    temporary: str | None = None  # a folder to remove, if whoever started it is killed


def main() -> NoReturn:
    """Keep the program that is described on the pipe of orders."""
    orders, problems = map(int, sys.argv[1:])
    with open(orders, "rb", closefd=False) as stream:
        program = KeptProgram(*json.loads(stream.readline()))
    keep(program, orders, problems, None)


def keep(
    program: KeptProgram, orders: int, problems: int, body: Callable[[], object] | None
) -> NoReturn:
    """Run the program, or ``body`` in its place. Why it could not start goes to ``problems``."""
    descendants.adopt_orphans()
    for each in (orders, problems, *program.attached):
        os.set_inheritable(each, False)
    waiting, go = os.pipe()
    root = os.fork()
    if root == 0:
        try:
            os.close(go)
            os.close(orders)
            if os.read(waiting, 1):
                os.close(waiting)
                _become(program, problems, body)
        finally:
            os._exit(127)
    os.close(waiting)
    keeper = _Keeper(program, root)
    for each in RELAYED:
        signal.signal(each, keeper.note_signal)
    threading.Thread(target=keeper.obey, args=(orders,), daemon=True).start()
    try:
        status = (keeper.trace if program.store else keeper.wait)(go, problems)
    finally:
        descendants.kill_descendants()
        if keeper.abandoned and program.temporary:
            shutil.rmtree(program.temporary, ignore_errors=True)
    end_with(os.waitstatus_to_exitcode(status))


class _Keeper:
    def __init__(self, program: KeptProgram, root: int) -> None:
        self.abandoned = False
        self._program = program
        self._root: int | None = root
        self._got: dict[int, float] = {}  # when this process last got each signal
        self._stopped_by: int | None = None  # the last such signal that was passed on

    def note_signal(self, number: int, frame: object) -> None:
        self._got[number] = time.monotonic()

    def obey(self, orders: int) -> None:
        while (order := os.read(orders, 1)) and order[0] != STOP:
            self._pass_on(order[0])
        self.abandoned = not order
        for pipe in self._program.attached:  # with no reader, printing would stop it from saving
            threading.Thread(target=_drain, args=(pipe,), daemon=True).start()
        if self._root and self._program.attached:
            descendants.send(self._root, signal.SIGTERM)
            time.sleep(_AFTER_TERMINATE[1])
        if self._root:
            descendants.send(self._root, signal.SIGKILL)

    def wait(self, go: int, problems: int) -> int:
        _release(go, problems)
        pid, status = os.wait()
        while pid != self._root:
            pid, status = os.wait()
        self._root = None
        if self._program.attached and descendants.any_left():
            self._let_the_rest_finish()
        return status

    def trace(self, go: int, problems: int) -> int:
        assert self._program.store and self._root
        view = View.load(self._program.store)
        try:
            from .tracing import calls, ptrace

            tracer = ptrace.Tracer(calls.Calls(view).handlers())
            ptrace.seize(self._root)
        except (ImportError, AttributeError, KeyError, OSError) as error:
            _report(problems, CANNOT_PROTECT, error)
            return 127 << 8
        _release(go, problems)
        try:
            return tracer.follow(self._root)
        finally:
            self._root = None
            descendants.kill_descendants()
            if self.abandoned:
                view.release_memory()
            else:
                view.save()

    def _pass_on(self, number: int) -> None:
        """Ctrl-C reaches the whole group, this process included, and ``kill`` only one process.

        The program must get each once: a second Ctrl-C would break into its saving.
        """
        asked = time.monotonic()
        time.sleep(_SAME_MOMENT_SECONDS)
        if self._got.get(number, 0) < asked - 2 * _SAME_MOMENT_SECONDS:
            self._stopped_by = number if number in STOPPING else self._stopped_by
            for pid in [self._root] if self._root else descendants.descendants():
                descendants.send(pid, number)

    def _let_the_rest_finish(self) -> None:
        """A wrapper may end before its child has saved. Nothing is killed while it does that."""
        number = self._stopped_by or next((each for each in self._got if each in STOPPING), None)
        for pid in descendants.descendants() if number else ():
            with contextlib.suppress(OSError):
                if number and (self._stopped_by or os.getpgid(pid) != os.getpgrp()):
                    descendants.send(pid, number)
        descendants.wait_while_writing(*(_AFTER_AN_INTERRUPTION if number else _AFTER_ITS_END))
        for pid in descendants.descendants():
            descendants.send(pid, signal.SIGTERM)
        descendants.wait_while_writing(*_AFTER_TERMINATE)


def _drain(pipe: int) -> None:
    while os.read(pipe, 1 << 16):
        pass


def _release(go: int, problems: int) -> None:
    """Let the program start. Once it has, nobody holds the pipe for problems open."""
    os.close(problems)
    with contextlib.suppress(BrokenPipeError):
        os.write(go, b"!")


def _become(program: KeptProgram, problems: int, body: Callable[[], object] | None) -> None:
    stage = CANNOT_PROTECT
    try:
        if program.store:
            from .tracing import calls, ptrace

            # The kernel would write a core file past the view.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            names = list(calls.Calls(View(program.store, ())).handlers())
            ptrace.stop_at(names)
            os.stat(MARK)
        stage = CANNOT_RUN
        os.chdir(program.folder)
        if body is None:
            for each in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
                signal.signal(each, signal.SIG_DFL)
            os.execvpe(program.words[0], program.words, program.environ)
    except (OSError, ValueError) as error:
        _report(problems, stage, error)
        return
    os.close(problems)
    os.environ.update(program.environ)
    body()


def _report(problems: int, stage: str, error: Exception) -> None:
    reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
    os.write(problems, f"{stage} {reason}".encode())
