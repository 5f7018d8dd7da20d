"""Asking an interpreter where its packages are, without importing any of them."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from reprogate.api.checks import Survey
from reprogate.errors import UsageError
from reprogate.runtime.asking import INSTALLED, ask
from reprogate.system.venv import Venv


def survey_python(python: Path | None, gpu: int | None) -> Survey:
    """Survey an interpreter, or its venv's folder. The default is this one."""
    named = python or Path(sys.executable)
    inside = Venv(named).python
    program = inside if inside.is_file() else Path(shutil.which(named) or named)
    advice = "Give --python an interpreter of 3.9 or later, or its venv."
    try:
        holds = ask(INSTALLED, str(program.absolute()))
    except OSError as error:
        raise UsageError(f"cannot run {named}: {error.strerror}. {advice}") from None
    if holds is None:
        raise UsageError(f"{named} is not a Python interpreter. {advice}")
    paths = [Path(path) for path in holds.paths if os.path.isdir(path)]
    return Survey(program.absolute(), paths, holds.versions, gpu=gpu)


def survey_folder(folder: Path, gpu: int | None) -> Survey:
    try:
        os.listdir(folder)
    except OSError as error:
        raise UsageError(f"cannot read the folder {folder}: {error.strerror}.") from None
    return Survey(None, [], {}, folder.absolute(), gpu)
