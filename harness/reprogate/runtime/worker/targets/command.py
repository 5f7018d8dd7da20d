"""Running a user's unmodified command, steps or notebook as a target."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from reprogate.api.intake import Intake
from reprogate.api.recording import Recording
from reprogate.api.stops import Fail, Stopped, Unjudged
from reprogate.api.target import Job, Training
from reprogate.runtime.command_words import (
    FILES,
    INPUTS,
    PLACEHOLDER,
    PYTHONS,
    SCRATCH,
    STDOUT,
    own_package,
    python_program,
)
from reprogate.runtime.final_error import final_error
from reprogate.runtime.launch import Command, Sink, launch
from reprogate.runtime.observer import startup
from reprogate.runtime.places import users_line
from reprogate.runtime.protocol import OwnTarget
from reprogate.runtime.worker.forked import Forker
from reprogate.runtime.worker.targets import run_notebook
from reprogate.runtime.worker.targets.input_files import default_name, write_input
from reprogate.runtime.worker.targets.outputs import PredictionFile, read_accuracy
from reprogate.runtime.workspace import Workspace
from reprogate.system.venv import first_on_path

_MOST_PREDICTION_BYTES = 256 * 1024**2
_OBSERVER = startup.SITE + os.pathsep
_SETS_PATH = re.compile(r"(?<![\w$])PYTHONPATH=")
_FILES_SHOWN = 5
_SCRATCH_FOLDER = "scratch"


def train(
    settings: OwnTarget, job: Job, workspace: Workspace, forker: Forker | None, log: Sink
) -> Training:
    """Write the program's files, run it, and read what it gives back.

    ``forker``, if given, starts its first Python step from this process's imports.
    """
    scratch, fixed = job.scratch / _SCRATCH_FOLDER, settings["files"]
    scratch.mkdir()  # empty, since programs refuse an output folder that is not
    paths = _place_files(settings, job, workspace)
    values = {**paths, "device": job.device, "scratch": scratch}
    echo = [log] if job.is_aside else [log, sys.stderr.buffer.write]
    with contextlib.ExitStack() as stack:
        to_file = fixed.get("predictions") == STDOUT
        stdout = [stack.enter_context(paths["predictions"].open("wb")).write] if to_file else []
        endings = _run_steps(settings, values, workspace, stdout, echo, forker)
    unread = "train" in settings["uses"] and not workspace.was_read(paths["train"])
    if unread and "train" in fixed:
        raise Unjudged(
            f"the command never read {fixed['train']}, so it did not train on the scenario's rows. "
            "Set `train` to the path that it reads, or pass it {train}."
        )
    written = map(workspace.locate, workspace.matching(paths["predictions"]))
    predictions = max(written, key=lambda each: each.stat().st_mtime_ns, default=None)
    training = _read_results(settings, job, predictions, endings)
    if unread:  # only now, since a program that stopped early with code 0 has a cause to show
        raise Unjudged(
            "the command succeeded without reading {train}, so it did not train on the scenario's "
            "rows. Check which file it trains on, and that it loads no saved model in its place."
        )
    return training


def _read_results(
    settings: OwnTarget, job: Job, predictions: Path | None, endings: Sequence[Recording]
) -> Training:
    losses = [loss for ending in endings for loss in ending.losses]
    output = "\n".join(ending.output for ending in endings)
    try:
        if settings["accuracy"]:
            return Training(losses=losses, accuracy=read_accuracy(settings["accuracy"], output))
        if "predictions" not in settings["uses"]:
            return Training(losses=losses)
        return Training(_read_predictions(settings, job, predictions), losses)
    except Fail as unread:
        # A program may catch its own error, print it and exit 0.
        error = final_error(output, "")
        if not (error and error.frames):
            raise
        own = own_package(settings["steps"][-1]) if settings["steps"] else ""
        printed = Stopped(error.message).at(users_line(error.frames, own))
        said = f"it printed this error and still exited with code 0: {error.message}"
        detail = f"{said}. If that is harmless: {unread.detail}"
        raise Fail(unread.summary, detail) from printed


def _place_files(settings: OwnTarget, job: Job, workspace: Workspace) -> dict[str, Path]:
    """Write the rows that it takes. Return each file's path, as the program knows it."""
    paths = {}
    for role in FILES:
        format = settings["format"] if role in INPUTS else settings["predictions_format"]
        named = settings["files"].get(role, STDOUT)
        path = file = job.scratch / default_name(role, format)
        if named.startswith(SCRATCH):
            path = file = job.scratch / _SCRATCH_FOLDER / named[len(SCRATCH) :]
        elif named != STDOUT:
            path = Path.cwd() / named
        if role in INPUTS and role in settings["uses"]:
            write_input(file, getattr(job, role), settings, job)
            if path != file:
                workspace.place(path, file)
        elif path != file:  # an earlier run's predictions must not be taken for this one's
            for old in workspace.matching(path):
                workspace.hide(old)
            if "*" not in named:
                workspace.make_folder(path.parent)
        paths[role] = path
    return paths


def _run_steps(
    settings: OwnTarget,
    values: Mapping[str, object],
    workspace: Workspace,
    stdout: Sequence[Sink],
    echo: Sequence[Sink],
    forker: Forker | None,
) -> list[Recording]:
    """Run each step in turn, and raise the error of the first that fails."""
    steps, notebook, folder = settings["steps"], settings["notebook"], Path.cwd()
    if notebook:
        if not (folder / notebook).is_file():
            raise Unjudged(f"there is no notebook {notebook} beside the config. Check `notebook`.")
        steps = [[sys.executable, run_notebook.__file__, str(folder / notebook)]]
    environ = {**os.environ, **first_on_path(Path(sys.executable), os.environ), "PWD": str(folder)}
    environ["PYTHONFAULTHANDLER"] = "1"  # a crash in native code then shows the line that called it
    endings = []
    for number, words in enumerate(steps, 1):
        filled = [PLACEHOLDER.sub(lambda m: str(values.get(m[1], m[0])), word) for word in words]
        if filled[0] in PYTHONS:  # beside /usr/bin/python3.12 they may be another
            filled[0] = sys.executable
        if startup.FOLDER in environ:  # `env PYTHONPATH=src python` would shut the observer out
            filled = [_SETS_PATH.sub(lambda m: m[0] + _OBSERVER, w) for w in filled]
        body = None
        if forker and python_program(words):
            body, forker = forker.body_for(filled, folder), None
        printed = [*echo, *(stdout if number == len(steps) else ())]
        step = f"in step {number} of `steps`: {' '.join(words)}" if len(steps) > 1 else ""
        try:
            ending = launch(Command(filled, folder, environ, body, printed, echo), workspace)
        except Unjudged as error:
            raise Unjudged(f"{error} It is {step}" if step else str(error)) from None
        if stop := ending.stop:
            detail = "; ".join(filter(None, [stop.detail, step]))
            where = users_line(ending.frames, own_package(words))
            raise Stopped(stop.summary, detail, stop.kind).at(where)
        endings.append(ending)
    return endings


def _read_predictions(settings: OwnTarget, job: Job, path: Path | None) -> list[object]:
    scratch = job.scratch / _SCRATCH_FOLDER
    if path is None or not path.is_file():
        wrote = sorted(f"{SCRATCH}{p.relative_to(scratch)}" for p in scratch.rglob("*.*"))
        seen = f"it wrote {', '.join(wrote[:_FILES_SHOWN])}. " if wrote else ""
        named = settings["files"].get("predictions", "{predictions}")
        detail = f"there is no file {named}; {seen}`predictions` names the file that it writes"
        raise Fail("exited with code 0 without writing predictions", detail)
    if path.stat().st_size > _MOST_PREDICTION_BYTES:
        raise Fail("too many predictions", "they take over 256 MiB. Check `predictions`")
    classes = job.task.order(job.classes, Intake(settings["labels"]))
    file = PredictionFile(
        path.read_bytes(),
        settings["predictions_format"],
        settings["predictions_column"],
        classes,
        job.task.one_class_a_row,
    )
    predictions = file.read()
    if settings["predictions_format"] == "conll":  # which has no way to show an empty sentence
        for at, row in enumerate(job.eval):
            if not (row.text or "").strip():
                predictions.insert(at, [])
    if len(predictions) != len(job.eval) and settings["predictions_format"] != "json":
        summary = f"too {'few' if len(predictions) < len(job.eval) else 'many'} predictions"
        counts = f"{len(predictions)} for {len(job.eval)} rows, and {file.first_line()}"
        raise Fail(summary, f"{counts}. If that is no prediction, check `predictions_format`")
    return predictions
