"""Asking an interpreter where its packages are, without importing any of them."""

from __future__ import annotations

import functools
import os
import shutil
import sys
from pathlib import Path

from reprogate.api.checks import CudaDriver, Survey
from reprogate.causes.libraries import STACK, distribution
from reprogate.envs.devices import cuda_here
from reprogate.envs.site_packages import declared_requirements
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
        installed = ask(INSTALLED, str(program.absolute()))
    except OSError as error:
        raise UsageError(f"cannot run {named}: {error.strerror}. {advice}") from None
    if installed is None:
        raise UsageError(f"{named} is not a Python interpreter. {advice}")
    paths = [Path(path) for path in installed.paths if os.path.isdir(path)]
    return Survey(
        program.absolute(),
        paths,
        installed.versions,
        gpu=gpu,
        requirements=functools.cache(lambda: declared_requirements(paths)),
        cuda=_cuda_driver,
        ml_stack={"torch", "onnxruntime", *map(distribution, STACK)},
    )


def survey_folder(folder: Path, gpu: int | None) -> Survey:
    try:
        os.listdir(folder)
    except OSError as error:
        raise UsageError(f"cannot read the folder {folder}: {error.strerror}.") from None
    return Survey(None, [], {}, folder.absolute(), gpu, cuda=_cuda_driver)


def _cuda_driver() -> CudaDriver:
    return CudaDriver(*cuda_here())
