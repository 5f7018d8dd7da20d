"""Running a user's unmodified command as a target."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from reprogate.api.csv_files import write_rows
from reprogate.api.stops import Fail, Unjudged
from reprogate.api.target import Job, Training
from reprogate.worker.commands import run_command
from reprogate.worker.project_copy import copy_project
from reprogate.worker.protocol import OwnTarget

PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")
FILES = ("train", "eval", "predictions")
PLACEHOLDERS = (*FILES, "device", "scratch")


def train(settings: OwnTarget, job: Job) -> Training:
    """Fill in the placeholders, run the command, and read its predictions."""
    paths = {
        "train": job.train_file,
        "eval": job.eval_file,
        "predictions": job.scratch / "predictions.json",
    }
    folder = Path.cwd()
    fixed = settings["files"]
    if fixed:
        folder = copy_project(folder, job.scratch / "project", list(fixed.values()))
        paths.update({name: folder / path for name, path in fixed.items()})
    header = (settings["text"], settings["label"])
    if fixed or header != ("text", "label"):
        write_rows(paths["train"], job.train, header)
        write_rows(paths["eval"], job.eval, header)
    was_read = _watch_reading(paths["train"]) if "train" in fixed else None

    values = {**paths, "device": job.device, "scratch": job.scratch}
    command = [
        PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), word)
        for word in settings["command"]
    ]
    if command[0] in ("python", "python3"):  # beside /usr/bin/python3.12 they may be another
        command[0] = sys.executable
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    ending = run_command(
        command, folder, {**os.environ, "PATH": path, "PWD": str(folder)}, echo=True
    )
    if was_read is not None and not was_read() and ending.stop is None:
        raise Unjudged(
            f"the command never read {fixed['train']} from its working folder, so it did not train "
            "on the scenario's rows. Give it a relative path, or pass it {train}."
        )
    if ending.stop is not None:
        raise ending.stop
    return Training(
        _read_predictions(paths["predictions"]) if settings["predicts"] else None,
        losses=ending.losses,
    )


def _watch_reading(path: Path) -> Callable[[], bool] | None:
    """Return a function that says if the file was read since, or ``None`` without access times.

    A script that reads the real file by its absolute path would otherwise pass every scenario.
    """

    def read_since() -> bool:
        return path.stat().st_atime > 0 if path.exists() else True

    os.utime(path, (0, path.stat().st_mtime))
    with path.open("rb") as file:
        file.read(1)
    records_reads = read_since()
    os.utime(path, (0, path.stat().st_mtime))
    return read_since if records_reads else None


def _read_predictions(path: Path) -> list[object]:
    try:
        predictions = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise Fail("exited with code 0 without writing predictions") from None
    except (OSError, ValueError, RecursionError) as error:
        raise Fail("the predictions are not valid JSON", str(error)) from None
    if not isinstance(predictions, list):
        raise Fail("the predictions are not a JSON array", f"got {type(predictions).__name__}")
    return predictions
