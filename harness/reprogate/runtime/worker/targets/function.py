"""Running a user's ``fit(train, device)`` function as a target, in a process of its own."""

from __future__ import annotations

import importlib
import inspect
import json
import math
import operator
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from reprogate.api.findings import Where
from reprogate.api.stops import Fail, Skip, Stopped, Unjudged, describe
from reprogate.api.target import DEVICE, Job
from reprogate.api.trial import Row
from reprogate.runtime.command_words import target_package
from reprogate.runtime.launch import Command, launch
from reprogate.runtime.places import line_of, users_line
from reprogate.runtime.protocol import BOOT, Launch, OwnTarget
from reprogate.runtime.worker.forked import Forker, run_forked
from reprogate.runtime.worker.targets.input_files import InputRows
from reprogate.runtime.worker.watching import finish_kernels
from reprogate.runtime.workspace import Workspace
from reprogate.system.process_tree import has_threads

_QUESTION, _REPLY = "question.pickle", "reply.json"


def call(
    settings: OwnTarget,
    job: Job | None,
    server: Launch,
    workspace: Workspace,
    forker: Forker | None,
) -> tuple[dict[str, Any], list[float]]:
    """Have another process import and call the function. Raise here what was raised there.

    Return its reply, and the losses that it printed. Without a job it is only imported.
    """
    folder, own = workspace.folder, target_package(settings)
    (folder / _QUESTION).write_bytes(pickle.dumps((settings, job)))
    asked = {**server, "main": __name__, "folder": str(folder)}
    record = forker.warmth["record"] if forker else None

    def body() -> None:
        run_forked(lambda: _reply(folder), own, record)

    echo = [] if job and job.is_aside else [sys.stderr.buffer.write]
    words = [sys.executable, "-u", "-X", "faulthandler", BOOT, json.dumps(asked)]
    command = Command(words, body=None if has_threads() else body, stdout=echo, stderr=echo)
    recording = launch(command, workspace)
    if not (folder / _REPLY).exists():
        stop = Stopped(f"exited with code {recording.code} before it finished", kind="exit")
        if recording.stop and recording.stop.kind == "signal":
            stop = recording.stop
        raise stop.at(users_line(recording.frames, own))
    reply = json.loads((folder / _REPLY).read_bytes())
    if "stopped" in reply:
        raise Stopped(*reply["stopped"]).at(Where(**reply["where"]) if reply["where"] else None)
    for kind in (Fail, Skip, Unjudged):
        if kind.__name__ in reply:
            raise kind(*reply[kind.__name__])
    return reply, list(recording.losses)


def main(asked: Mapping[str, Any]) -> int:
    """Reply in a new interpreter, which ``boot.py`` has started."""
    sys.path[:0] = asked["path"]
    return _reply(Path(asked["folder"]))


def _reply(folder: Path) -> int:
    settings, job = pickle.loads((folder / _QUESTION).read_bytes())
    pid, root = os.getpid(), Path.cwd()  # the function may fork, or change its folder
    try:
        reply = _call(settings, job)
    except (Skip, Unjudged) as stop:
        reply = {"Skip" if isinstance(stop, Skip) else "Unjudged": [str(stop)]}
    except Stopped as stop:
        reply = {"stopped": [stop.summary, stop.detail, stop.kind], "where": None}
    except Fail as wrong:
        reply = {"Fail": [wrong.summary, wrong.detail, wrong.fault]}
    except BaseException as error:
        traceback.print_exc()
        where = line_of(error, target_package(settings), root)
        reply = {"stopped": [describe(error)], "where": vars(where) if where else None}
    if os.getpid() == pid:
        (folder / _REPLY).write_text(json.dumps(reply, default=_plain), encoding="ascii")
    return 0


def _call(settings: OwnTarget, job: Job | None) -> dict[str, Any]:
    """Call ``fit`` on a DataFrame, then the function that it returns on the evaluation texts."""
    fit = _load(settings)
    takes_device = DEVICE in inspect.signature(fit).parameters
    if job is None:
        return {"features": [DEVICE] if takes_device else []}
    import pandas

    rows = InputRows(job.train, settings, job).objects()
    # As pandas reads a file: what is missing is NaN.
    frame = pandas.DataFrame(
        [{k: math.nan if v is None else v for k, v in r.items()} for r in rows]
    )
    inputs = [job.task.inputs(Row(row.text or "", None)) for row in job.eval]
    predict = fit(frame, device=job.device) if takes_device else fit(frame)
    if not callable(predict):
        raise Fail("fit returned no function to predict with", f"got {type(predict).__name__}")
    predictions = predict([tuple(each) if job.task.pairs else each[0] for each in inputs])
    if hasattr(predictions, "tolist"):
        predictions = predictions.tolist()
    if not isinstance(predictions, Iterable) or isinstance(predictions, (str, bytes, Mapping)):
        raise Fail("the predictions are not a list", f"got {type(predictions).__name__}")
    return {"predictions": list(predictions), "device": _device_used(job)}


def _device_used(job: Job) -> str | None:
    """Raise a GPU's late error. Return ``cpu`` if CUDA was never even started."""
    if job.device == "cpu":
        return None
    times = os.times()
    return None if finish_kernels() or times.children_user + times.children_system else "cpu"


def _plain(value: Any) -> object:
    if isinstance(value, (set, frozenset)):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _load(settings: OwnTarget) -> Callable[..., Any]:
    reference = str(settings["function"])
    name, _, attribute = reference.partition(":")
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the module is there, and one of its own imports is broken
        raise Unjudged(
            f"no module {name!r} in this environment or beside the config. Check the target's "
            "`function`, or install its package."
        ) from error
    try:
        function: Callable[..., Any] = operator.attrgetter(attribute)(module)
    except AttributeError as error:
        raise Unjudged(f"{name} has no {attribute!r}. Check the target's `function`.") from error
    if not callable(function):
        raise Unjudged(f"{reference} is not a function. Check the target's `function`.")
    return function
