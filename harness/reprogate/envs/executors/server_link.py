"""The controller's end of one ``worker.server``, and the local process that holds it."""

import contextlib
import itertools
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from reprogate.errors import Unavailable
from reprogate.runtime.output import Excerpt
from reprogate.runtime.protocol import BOOT, Answer, Launch, WorkerTask, error_answer
from reprogate.system.process_tree import ProcessTree

if TYPE_CHECKING:
    from reprogate.envs.container import Container

_PATIENCE_SECONDS = 20


class LocalProcess:
    """A running ``boot.py`` on this machine. A ``Container`` has the same methods."""

    def __init__(self, python: str, launch: Launch, environ: Mapping[str, str]) -> None:
        # The server removes this too, in case the controller is the one that gets killed.
        self._temp = tempfile.TemporaryDirectory(prefix="reprogate-", ignore_cleanup_errors=True)
        try:
            self._tree = ProcessTree.start(
                [python, BOOT, json.dumps({**launch, "temp": self._temp.name})],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environ,
            )
        except OSError as error:
            self._temp.cleanup()
            raise Unavailable(
                f"cannot start the interpreter {python}: {error.strerror}. Check `interpreter`."
            ) from None
        self._stdin, self.stdout, self.stderr = self._tree.pipes

    def send(self, content: bytes) -> None:
        self._stdin.write(content)
        self._stdin.flush()

    def stop(self) -> None:
        """Close its input, so that it kills its cells and exits."""
        with contextlib.suppress(OSError):
            self._stdin.close()

    def kill(self) -> None:
        if self._tree.poll() is None:
            self._tree.kill()

    def wait(self, seconds: float) -> None:
        if self._tree.wait(seconds) is None:
            self.kill()
            self._tree.wait()
        self._temp.cleanup()

    def cause_of_death(self) -> None:
        return None


def last_words(log: str, setting: str) -> str:
    """Explain from its log why ``boot.py`` exited. ``setting`` is the option to pick a Python."""
    said = log.strip().rpartition("\n")[2] or "it is not Python 3.9 or later"
    if said.startswith("[FATAL tini"):  # the container's init could not start it
        return f"{said.partition('] ')[2]}. Name the image's Python with {setting}."
    return said


class ServerLink:
    """Sends tasks to a server and hands back its answers, to any number of threads."""

    def __init__(self, process: "LocalProcess | Container", launch: Launch) -> None:
        self.versions: dict[str, str] = {}
        self.died = False
        self._process = process
        self._importing: str | None = None
        self._preloads = bool(launch["preload"])
        self._timeout = launch["import_timeout"]
        self._started: Future[str | None] = Future()
        self._waiting: dict[int, Future[Answer]] = {}
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self._log = Excerpt(0, 4096)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        threading.Thread(target=self._read_answers, daemon=True).start()

    def problem(self) -> str | None:
        """Wait for the server to start. Return why it cannot serve, or ``None`` if it can."""
        try:
            return self._started.result(self._timeout + _PATIENCE_SECONDS)
        except TimeoutError:
            self._process.kill()
            return "it did not start in time"

    def run(self, task: WorkerTask) -> Answer:
        if self.problem():
            message = f"the interpreter cannot run reprogate's worker: {self.problem()}"
            return {**error_answer(message), "log": self._log.text()}
        answer: Future[Answer] = Future()
        number = next(self._numbers)
        self._waiting[number] = answer
        with self._sending, contextlib.suppress(OSError, ValueError):
            self._process.send(json.dumps({"number": number, "task": task}).encode() + b"\n")
        if self.died:
            self._fail_waiting_tasks()
        return answer.result()

    def stop(self) -> None:
        # It does not read its input while importing.
        if self._importing or not self._started.done():
            self._process.kill()
        self._process.stop()

    def wait(self) -> None:
        self._process.wait(_PATIENCE_SECONDS)

    def _read_log(self) -> None:
        with self._process.stderr as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._log.add(chunk)

    def _read_answers(self) -> None:
        with self._process.stdout as stream:
            for line in iter(lambda: stream.readline(1 << 26), b""):
                # A wrapper script or sitecustomize may print before the worker takes over.
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    self._receive(json.loads(line))
        if self._started.done():
            self.died = self._started.result() is None
            self._fail_waiting_tasks()
            return
        self._log_reader.join(1)
        said = last_words(self._log.text(), "`interpreter`")
        known = "its imports crashed or hung" if self._preloads else said
        self._started.set_result(self._process.cause_of_death() or known)

    def _receive(self, message: dict[str, Any]) -> None:
        if "number" in message:
            self._waiting.pop(message["number"]).set_result(message["answer"])
        elif "importing" in message:
            self._importing = message["importing"]
        elif "unsafe" in message:
            self._started.set_result(message["unsafe"])
        else:
            self.versions = message["versions"]
            self._started.set_result(None)

    def _fail_waiting_tasks(self) -> None:
        with contextlib.suppress(KeyError):
            while True:
                _, answer = self._waiting.popitem()
                message = self._process.cause_of_death() or "its worker process was killed"
                failed = error_answer(message)
                if self._importing:  # a new interpreter shows the same crash as the cell's failure
                    failed["unsafe"] = f"importing {self._importing} crashed or hung"
                answer.set_result(failed)
