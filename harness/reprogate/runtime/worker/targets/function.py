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

from reprogate.api.stops import Fail, Skip, Stopped, Unjudged, describe
from reprogate.api.target import DEVICE, Job, Training
from reprogate.api.trial import Row
from reprogate.runtime.command_words import function_package
from reprogate.runtime.cuda import busy_gpus
from reprogate.runtime.launch import Command, launch
from reprogate.runtime.places import StoppedAt, place_of, users_place
from reprogate.runtime.protocol import Launch, OwnTarget
from reprogate.runtime.worker.forked import Forker, run_forked
from reprogate.runtime.worker.targets.input_files import InputRows
from reprogate.runtime.workspace import Workspace
from reprogate.system.process_tree import has_threads

_BOOT = str(Path(__file__).parent.with_name("boot.py"))
_QUESTION, _REPLY = "question.pickle", "reply.json"


def features(
    settings: OwnTarget, server: Launch, workspace: Workspace, forker: Forker | None
) -> list[str]:
    """Import the user's function, and list the ``device`` feature if it has that parameter."""
    reply, _ = _ask(settings, None, server, workspace, forker)
    return [DEVICE] if reply["takes_device"] else []


def train(
    settings: OwnTarget,
    job: Job,
    server: Launch,
    workspace: Workspace,
    forker: Forker | None,
) -> Training:
    """Call ``fit`` on a DataFrame, then the function that it returns on the evaluation texts."""
    reply, losses = _ask(settings, job, server, workspace, forker)
    return Training(reply["predictions"], losses, device=reply["device"])


def _ask(
    settings: OwnTarget,
    job: Job | None,
    server: Launch,
    workspace: Workspace,
    forker: Forker | None,
) -> tuple[dict[str, Any], list[float]]:
    """Have another process import and call the function. Raise here what was raised there."""
    folder, own = workspace.folder, function_package(settings)
    (folder / _QUESTION).write_bytes(pickle.dumps((settings, job)))
    asked = {**server, "main": __name__, "folder": str(folder)}
    record = forker.warmth["record"] if forker else None

    def body() -> None:
        run_forked(lambda: _reply(folder), own, record)

    echo = [sys.stderr.buffer.write] * (not (job and job.is_aside))
    words = [sys.executable, "-u", "-X", "faulthandler", _BOOT, json.dumps(asked)]
    command = Command(words, body=None if has_threads() else body, stdout=echo, stderr=echo)
    recording = launch(command, workspace)
    if not (folder / _REPLY).exists():
        stop = Stopped(f"exited with code {recording.code} before it finished", kind="exit")
        stop = recording.stop if recording.stop and recording.stop.kind == "signal" else stop
        raise StoppedAt(stop, users_place(recording.frames, [Path.cwd()], own), "")
    reply = json.loads((folder / _REPLY).read_bytes())
    if "stopped" in reply:
        raise StoppedAt(Stopped(*reply["stopped"]), reply["where"], "")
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
    pid = os.getpid()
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
        reply = {"stopped": [describe(error)], "where": place_of(error, function_package(settings))}
    if os.getpid() == pid:  # the function may fork, and return twice
        (folder / _REPLY).write_text(json.dumps(reply, default=_plain), encoding="ascii")
    return 0


def _call(settings: OwnTarget, job: Job | None) -> dict[str, Any]:
    fit = _load(settings)
    takes_device = DEVICE in inspect.signature(fit).parameters
    if job is None:
        return {"takes_device": takes_device}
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
    """Raise a GPU's late error. Give ``cpu`` if CUDA was never even started."""
    if job.device == "cpu":
        return None
    gpus, times = busy_gpus(), os.times()
    if error := next(filter(None, gpus.values()), None):
        raise Stopped(f"CUDA error: {error}", "the target returned before it was raised")
    return None if gpus or times.children_user + times.children_system else "cpu"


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
