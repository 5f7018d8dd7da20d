"""The process that imports once and then forks a supervisor for each task.

It speaks JSON lines on its standard input and output. It stays single-threaded and runs no library
code beyond imports, because children of a process that has run a threaded operation hang.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import selectors
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from typing import NoReturn

from reprogate.api.declarations import declared
from reprogate.api.stops import describe
from reprogate.worker import processes, supervisor
from reprogate.worker.installed import installed_versions, is_installed
from reprogate.worker.protocol import Launch, Task, error_answer
from reprogate.worker.warm.learner import Learner
from reprogate.worker.warm.safety import why_not_fork

_LOOK_SECONDS = 0.05  # between looks at the first cell's imports, while other cells wait


def serve(launch: Launch) -> NoReturn:
    """Answer tasks until standard input closes, then leave no process behind."""
    requests, answers = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    processes.adopt_orphans()
    try:
        # The alarm ends an import that hangs, even if the controller is gone by then.
        signal.alarm(int(launch["import_timeout"]) + 1)
        versions = installed_versions()  # first: imports put vendored packages on sys.path
        with _temporary_files_in(launch["temp"]):
            _load_plugins(launch["plugins"])
            unsafe = _preload(launch["preload"])
        signal.alarm(0)
        _send(answers, {"unsafe": unsafe} if unsafe else {"versions": versions})
        if not unsafe:
            _Server(launch, requests, answers).run()
    except BrokenPipeError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        processes.kill_descendants()
        if launch["temp"]:
            shutil.rmtree(launch["temp"], ignore_errors=True)
        os._exit(0)


@contextlib.contextmanager
def _temporary_files_in(folder: str | None) -> Iterator[None]:
    """Redirect temporary files to ``folder``: importing torch leaves a temporary folder behind."""
    tempfile.tempdir = folder
    yield
    tempfile.tempdir = None


def _load_plugins(plugins: list[str]) -> None:
    """Import the plugins once for all cells. Errors are ignored: the plugin's cells report them."""
    for plugin in plugins:
        with contextlib.suppress(BaseException):
            declared(importlib.import_module(plugin), "reprogate_scenarios")
    gc.freeze()


def _preload(modules: list[str]) -> str | None:
    """Import the modules, and give the reason if forking from here would be unsafe."""
    if not modules or not is_installed(modules[0]):  # its cells will skip, or do without
        return None
    if sys.platform != "linux":
        return "forking after imports is safe only on Linux"
    for module in modules:
        try:
            importlib.import_module(module)
        except BaseException as error:
            return f"importing {module} raised {describe(error)}"
    if problem := why_not_fork():
        return problem
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()  # keeps the children's collections from copying every shared page
    return None


def _send(descriptor: int, message: Mapping[str, object]) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(json.dumps(message).encode() + b"\n")


class _Server:
    def __init__(self, launch: Launch, requests: int, answers: int) -> None:
        self._launch = launch
        self._requests = requests
        self._answers = answers
        # Supervisors watch this pipe: it closes when the server ends, however that happens.
        self._lifeline, self._held = os.pipe()
        self._selector = selectors.PollSelector()
        self._running: dict[int, tuple[int, int, bytearray]] = {}
        self._waiting: list[tuple[int, Task]] = []
        self._first: int | None = None  # the number of the task that the others wait for
        self._learner = None
        if launch["warm"] and sys.platform == "linux":
            self._learner = Learner(launch, lambda module: _send(answers, {"importing": module}))

    def run(self) -> None:
        self._selector.register(self._requests, selectors.EVENT_READ)
        try:
            self._loop()
        finally:
            os.close(self._held)
            for descriptor in self._running:
                os.close(descriptor)
            for pid, _, _ in self._running.values():
                os.waitpid(pid, 0)

    def _loop(self) -> None:
        pending = bytearray()
        while True:
            self._start_waiting()
            for key, _ in self._selector.select(_LOOK_SECONDS if self._waiting else None):
                chunk = os.read(key.fd, 1 << 20)
                if key.fd != self._requests:
                    self._collect(key.fd, chunk)
                    continue
                if not chunk:
                    return
                pending += chunk
                if b"\n" in chunk:
                    *lines, pending = pending.split(b"\n")
                    self._waiting += [(m["number"], m["task"]) for m in map(json.loads, lines)]

    def _start_waiting(self) -> None:
        """Start the tasks that have arrived, unless they wait for the first cell's imports."""
        learner = self._learner
        while self._waiting:
            if learner and self._first is not None:
                learner.catch_up()
                learning = any(number == self._first for _, number, _ in self._running.values())
                if learning and not (learner.quiet or learner.problem):
                    return
            number, task = self._waiting.pop(0)
            if learner and learner.problem:
                refusal = {**error_answer(learner.problem), "unsafe": learner.problem}
                _send(self._answers, {"number": number, "answer": refusal})
                continue
            if learner:
                task["warmth"] = learner.warmth()
                self._first = number if self._first is None else self._first
            self._start(number, task)

    def _start(self, number: int, task: Task) -> None:
        reader, writer = os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                for other in (self._requests, self._answers, self._held, reader, *self._running):
                    os.close(other)
                _send(writer, supervisor.supervise(self._launch, task, self._lifeline, writer))
            finally:
                os._exit(0)
        os.close(writer)
        self._running[reader] = (pid, number, bytearray())
        self._selector.register(reader, selectors.EVENT_READ)

    def _collect(self, descriptor: int, chunk: bytes) -> None:
        pid, number, received = self._running[descriptor]
        if chunk:
            received += chunk
            return
        self._selector.unregister(descriptor)
        del self._running[descriptor]
        os.close(descriptor)
        os.waitpid(pid, 0)
        try:
            answer = json.loads(received)
        except ValueError:
            answer = error_answer("the process watching this cell was killed")
        if self._learner and self._learner.remark:
            answer["unshared"] = self._learner.remark
        _send(self._answers, {"number": number, "answer": answer})
