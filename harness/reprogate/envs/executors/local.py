"""The local executor: one server for each environment and set of preloaded modules."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from reprogate.envs.devices import gpus_up_to
from reprogate.envs.executors.server_link import LocalProcess, ServerLink
from reprogate.errors import Unavailable, Unreachable
from reprogate.project.stored.cell_key import CPU
from reprogate.runtime.launch import TELEMETRY_OFF
from reprogate.runtime.protocol import Answer, Launch, WorkerTask, error_answer
from reprogate.system.venv import Venv

if TYPE_CHECKING:
    from reprogate.envs.cache import Venvs
    from reprogate.envs.container import Container

_MOST_IDLE_SERVERS = 12  # each holds an imported framework
_BYTECODE_SAMPLE = 40
_VISIBLE = "CUDA_VISIBLE_DEVICES"
WORKER_ENVIRON = {
    # One thread a cell keeps results bit-identical, and the imports safe to fork from.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON")},
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    **TELEMETRY_OFF,
}


@dataclass
class _Server:
    key: str
    link: ServerLink
    tasks: int = 0


class Workers:
    """Runs tasks on this machine, each in its own process. Executors elsewhere wrap this."""

    def __init__(self) -> None:
        self._servers: list[_Server] = []  # the last used comes last
        self._retired: list[ServerLink] = []
        self._lock = threading.Lock()
        self._mutexes: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._venvs: Venvs | None = None
        self._built: dict[str, str | Exception] = {}
        self._unsafe: dict[str, str] = {}  # why a launch's server can no longer fork
        self._closed = False

    def run(self, task: dict[str, Any]) -> dict[str, Any]:
        """Run one task, and return its answer. Safe to call from several threads."""
        return dict(self._answer(cast(WorkerTask, task)))  # to plugins, both are opaque JSON

    def close(self) -> None:
        """End every process that was started, and whatever those started."""
        with self._lock:
            self._closed = True
            links = [server.link for server in self._servers]
            self._servers = []
        for link in links:
            link.stop()
        for link in (*links, *self._retired):
            link.wait()
        if self._venvs:
            self._venvs.close()

    def _answer(self, task: WorkerTask) -> Answer:
        try:
            python = self._python(task["launch"])
            with contextlib.nullcontext() if task["device"] == CPU else self._mutex(task["device"]):
                return {**self._run(python, task), "python": python}
        except (Unavailable, OSError) as error:  # OSError: a full disk, or no more processes
            return error_answer(str(error))

    def _mutex(self, resource: str) -> threading.Lock:
        with self._lock:
            return self._mutexes[resource]

    def _python(self, launch: Launch) -> str:
        recipe = launch["env"].get("recipe")
        if recipe is None:
            return str(launch["env"].get("python") or sys.executable)
        from reprogate.envs.cache import Venvs
        from reprogate.envs.recipe import Recipe

        with self._lock:
            self._check_open()
            venvs = self._venvs = self._venvs or Venvs()
        key = json.dumps([launch["root"], recipe])
        with self._mutex(key):
            if key not in self._built:
                try:
                    self._built[key] = str(venvs.python(Recipe(Path(launch["root"]), **recipe)))
                except (Unavailable, Unreachable) as error:
                    self._built[key] = error
        built = self._built[key]
        if isinstance(built, Exception):
            raise Unavailable(f"the environment could not be built: {built}")
        return built

    def _run(self, python: str, task: WorkerTask) -> Answer:
        """Fork the task from a server that shares its imports, or start a new interpreter."""
        launch, note = task["launch"], None
        if (launch["preload"] or launch["warm"]) and not task["fresh"]:
            key = json.dumps(launch, sort_keys=True)
            note = self._unsafe.get(key)
            if note is None:
                with self._server(python, launch, task["device"]) as link:
                    note = link.problem()
                    if note is None:
                        answer = link.run(task)
                        if answer.get("start_again"):
                            answer = link.run({**task, "started_again": True})
                        if "unsafe" not in answer:
                            return {**answer, "versions": link.versions}
                        note = self._unsafe[key] = answer["unsafe"]
        plain: Launch = {**launch, "preload": [], "warm": None}
        with self._server(python, plain, task["device"]) as link:
            answer = link.run({**task, "fresh": task["fresh"] or note is not None})
            return {**answer, "versions": link.versions, "not_forked": note}

    @contextlib.contextmanager
    def _server(self, python: str, launch: Launch, device: str) -> Iterator[ServerLink]:
        # A container runs one cell at a time, so that its memory limit is that cell's own.
        alone = "image" in launch["env"]
        visible = os.environ.get(_VISIBLE)  # Ray sets this anew for each task
        key = json.dumps([launch, device if alone else device == CPU, visible], sort_keys=True)
        with self._lock:
            self._check_open()
            fitting = (each for each in self._servers if each.key == key and not each.link.died)
            server = next((each for each in fitting if not (alone and each.tasks)), None)
            if server is None:
                server = _Server(key, ServerLink(_start(python, launch, device), launch))
            server.tasks += 1
            self._servers = [*(each for each in self._servers if each is not server), server]
            for idle in [each for each in self._servers if not each.tasks][:-_MOST_IDLE_SERVERS]:
                self._servers.remove(idle)
                self._retired.append(idle.link)
                idle.link.stop()
        try:
            yield server.link
        finally:
            with self._lock:
                server.tasks -= 1

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("the run has ended")


def own_settings() -> dict[str, str]:
    """Return the ``REPROGATE_*`` variables, the only ones passed on to a container or a node."""
    return {name: value for name, value in os.environ.items() if name.startswith("REPROGATE_")}


def _start(python: str, launch: Launch, device: str) -> LocalProcess | Container:
    if "image" in launch["env"]:
        from reprogate.envs.container import Container

        hidden = {_VISIBLE: ""} if device == CPU else {}  # an engine's default may be every GPU
        return Container(launch, {**own_settings(), **WORKER_ENVIRON, **hidden}, gpus_up_to(device))
    environ = {**os.environ, **WORKER_ENVIRON}
    if device == CPU:
        environ |= {"REPROGATE_HIDDEN_GPUS": environ.get(_VISIBLE, "all"), _VISIBLE: ""}
    if python != sys.executable:
        environ.pop("PYTHONHOME", None)
        environ.pop("VIRTUAL_ENV", None)
    if python != sys.executable or launch["path"]:
        _keep_bytecode_out(environ, python)
    return LocalProcess(python, launch, environ)


def _keep_bytecode_out(environ: dict[str, str], python: str) -> None:
    """Set a worker's variables so that it writes no bytecode beside any source.

    Imports take two to three times as long without bytecode, and uv installs none. Such a venv's
    goes to the user's cache. One that has its own keeps using that, and writes nothing.
    """
    if _is_compiled(python):
        environ["PYTHONDONTWRITEBYTECODE"] = "1"
        return
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    environ.setdefault("PYTHONPYCACHEPREFIX", os.path.abspath(f"{cache}/reprogate/bytecode"))
    environ.pop("PYTHONDONTWRITEBYTECODE", None)


@functools.cache
def _is_compiled(python: str) -> bool:
    """Say whether most of an interpreter's packages have bytecode, or it has none to compile."""
    packages = sorted(Venv.of(Path(python)).site_packages.glob("*/__init__.py"))
    sample = packages[:: len(packages) // _BYTECODE_SAMPLE + 1]
    return 2 * sum(any(each.parent.glob("__pycache__/*.pyc")) for each in sample) >= len(sample)
