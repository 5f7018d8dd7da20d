"""The Ray executor: each cell is a task on a cluster that is already running."""

from __future__ import annotations

import contextlib
import functools
import io
import logging
import os
import signal
import socket
import sys
import threading
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reprogate.devices import gpus_needed
from reprogate.environments.relocation import PROJECT, places
from reprogate.environments.unavailable import Unavailable
from reprogate.errors import UsageError
from reprogate.executors import ray_node
from reprogate.executors.capacity import Capacity
from reprogate.executors.local import own_settings
from reprogate.worker.project_copy import MOST_BYTES, is_shared

_MOST_MOVES = 2
_MOST_JOBS = 64
_GRACE_SECONDS = 30  # for a lost node to be noticed, or for another to take its place


class RayCluster:
    """Ray never retries here. Only a cell whose node was lost runs again."""

    def __init__(self) -> None:
        self._ray = _connect()
        self._ray.cloudpickle.register_pickle_by_value(ray_node)
        self._launch = self._ray.remote(max_retries=0)(ray_node.launch_worker)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._archive = functools.cache(_pack)
        nodes = self._nodes().values()
        gpus = int(max((node.get("GPU", 0) for node in nodes), default=0))
        self.capacity = Capacity(
            max(1, min(int(sum(node.get("CPU", 0) for node in nodes)), _MOST_JOBS)),
            lambda: gpus,
            "no node of the Ray cluster has more than {} GPUs. Check `ray status`.",
            remote=True,
        )

    def run(self, task: dict[str, Any]) -> dict[str, Any]:
        errors = self._ray.exceptions
        for moves in range(_MOST_MOVES + 1):
            try:
                nodes = set(self._nodes())
                try:
                    return {**self._submit(task), "moved": moves > 0}
                except (errors.NodeDiedError, errors.ObjectLostError):
                    continue
                except errors.WorkerCrashedError:
                    if not self._loses_one_of(nodes):
                        raise Unavailable("the Ray worker that launched it was killed") from None
            except Unavailable as error:
                return {"outcome": "error", "message": str(error)}
            except Exception as error:  # Ray raises many kinds once its head is gone
                said = str(getattr(error, "cause", None) or error).strip().partition("\n")[0]
                message = f"Ray could not run it: {type(error).__name__}: {said}"
                return {"outcome": "error", "message": message}
        return {"outcome": "error", "message": f"its node was lost, {_MOST_MOVES + 1} times over"}

    def close(self) -> None:
        """Leave the cluster. Ray then ends this job's workers, and their cells end with them."""
        if not self._closed.is_set():
            self._closed.set()
            with self._lock:
                self._ray.shutdown()

    def _submit(self, task: dict[str, Any]) -> dict[str, Any]:
        needed = places(task["launch"])
        stamped = {name: (path, *_witness(path)) for name, path in needed.items()}
        gpus = gpus_needed(task["device"])
        launch = self._launch.options(num_cpus=0 if gpus else 1, num_gpus=gpus)
        archives: dict[str, bytes] = {}
        while True:
            with self._using_ray():
                pending = launch.remote(task, stamped, own_settings(), archives)
            answer = self._await(pending, {"GPU": gpus} if gpus else {"CPU": 1})
            if "lacking" not in answer:
                return answer
            archives |= {name: self._archive(name, needed[name]) for name in answer["lacking"]}

    def _await(self, pending: Any, needs: dict[str, int]) -> dict[str, Any]:
        ((resource, amount),) = needs.items()
        feasible = time.monotonic()
        future = pending.future()
        while True:
            with contextlib.suppress(TimeoutError):
                return dict(future.result(0.5))
            if any(node.get(resource, 0) >= amount for node in self._nodes().values()):
                feasible = time.monotonic()
            elif time.monotonic() > feasible + _GRACE_SECONDS:
                with self._using_ray():
                    self._ray.cancel(pending, force=True)
                raise Unavailable(f"no node of the Ray cluster has the {resource} that it needs")

    def _loses_one_of(self, nodes: set[str]) -> bool:
        deadline = time.monotonic() + _GRACE_SECONDS
        while nodes <= set(self._nodes()):
            if time.monotonic() > deadline or self._closed.wait(0.5):
                return False
        return True

    def _nodes(self) -> dict[str, dict[str, float]]:
        with self._using_ray():
            return {n["NodeID"]: n["Resources"] for n in self._ray.nodes() if n["Alive"]}

    @contextlib.contextmanager
    def _using_ray(self) -> Iterator[None]:
        """After a shutdown, any call into Ray would start a new cluster on this machine."""
        with self._lock:
            if self._closed.is_set():
                raise Unavailable("the run has ended")
            yield


def _connect() -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise UsageError(
            "--executor ray needs reprogate's `ray` extra, which is: pip install ray"
        ) from None
    if ray.is_initialized():
        raise UsageError("this process already uses Ray. Run reprogate in a process of its own.")
    address = os.environ.get("RAY_ADDRESS") or "auto"
    advice = "Start one with `ray start --head`, or set RAY_ADDRESS to its HOST:PORT."
    handler = signal.getsignal(signal.SIGTERM)
    try:
        if address not in ("auto", "local"):  # Ray would keep trying for minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((place.hostname, place.port or 6379), 10).close()
        with contextlib.redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError) as error:
        reason = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
        raise UsageError(f"no Ray cluster answers at {address}{reason}. {advice}") from None
    except Exception as error:  # another release of Ray or of Python, or a wrong token
        raise UsageError(f"cannot join the Ray cluster: {' '.join(str(error).split())}") from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray's own would exit without the reports
    return ray


def _witness(path: str) -> tuple[str, list[int] | None]:
    """Give a file that only a shared file system has too: a checkout at that path may be stale."""
    names = ("__init__.py", "reprogate.toml", "pyproject.toml")
    files = [*(Path(path, name) for name in names), *sorted(Path(path).glob("*.toml")), Path(path)]
    witness = str(next(filter(os.path.isfile, files), path))
    return witness, ray_node.stamp(witness)


def _pack(name: str, path: str) -> bytes:
    """Zip a file or folder under ``name``, less venvs and tools' folders."""
    packed, room = io.BytesIO(), MOST_BYTES
    files = [] if os.path.isdir(path) else [Path(path)]
    for folder, below, names in os.walk(path):
        below[:] = [each for each in below if not is_shared(Path(folder, each))]
        files += filter(os.path.isfile, (Path(folder, each) for each in names))
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in files:
            room -= file.stat().st_size
            if room < 0:
                what = "the project" if name == PROJECT else "a plugin"
                raise Unavailable(
                    f"a node lacks {what}, {path}, which at over {MOST_BYTES >> 20} MiB is too "
                    "large to send. Put it on a file system that the nodes share."
                )
            archive.write(file, Path(name, file.relative_to(path)))
    return packed.getvalue()
