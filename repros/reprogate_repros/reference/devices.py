"""Checking a device before it is used, so that a failure names it, the reason and the fix.

torch is imported inside the functions: importing it is one of the things that fail.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import re
from collections.abc import Iterator

from reprogate_repros.reference.guards import Guards

CUDA_PROVIDER = "CUDAExecutionProvider"
_MISSING_LIBRARY = re.compile(r"(lib([A-Za-z]+)[\w.+-]*\.so[.\d]*): cannot open shared object file")


class DeviceError(RuntimeError):
    """The device that was asked for cannot work. Nothing falls back to the CPU."""


def import_torch(device: str) -> None:
    """Import torch, which loads its CUDA libraries whatever the device."""
    try:
        importlib.import_module("torch")
    except (ImportError, OSError, ValueError) as error:
        missing = _MISSING_LIBRARY.search(f"{error} {error.__context__}")
        if missing is None:
            raise
        raise DeviceError(
            f"cannot use {device}: torch needs {missing[1]}, which is missing. "
            f"Fix: pip install --force-reinstall {_supplier(missing[2])}"
        ) from error


def check_torch_device(device: str) -> None:
    """Stop unless torch can compute on the device."""
    import torch

    if device == "cpu":
        return
    if torch.version.cuda is None and torch.version.hip is None:
        problem = "this torch is a CPU-only build. Fix: install a CUDA build of torch"
    elif not torch.cuda.is_available():
        problem = "torch sees no GPU. Fix: check nvidia-smi and CUDA_VISIBLE_DEVICES"
    elif torch.device(device).index >= torch.cuda.device_count():
        problem = f"the last GPU here has index {torch.cuda.device_count() - 1}. Fix: ask for one"
    else:
        return
    raise DeviceError(f"cannot use {device}: {problem}, or ask for the CPU")


@contextlib.contextmanager
def checked_ort_device(device: str, guards: Guards, gpu_build: str) -> Iterator[None]:
    """Wrap a session's creation to explain CUDA errors: ORT lists CUDA even if it cannot load."""
    import onnxruntime

    if device == "cpu" or not guards.device:
        yield
        return
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise DeviceError(
            f"cannot use {device}: this ONNX Runtime is a CPU-only build. "
            f"Fix: install {gpu_build} in its place, or ask for the CPU"
        )
    try:
        yield
    except RuntimeError as error:
        missing = _MISSING_LIBRARY.search(str(error))
        problem = (
            f"ONNX Runtime needs {missing[1]}, which is missing. Fix: put it on LD_LIBRARY_PATH"
            if missing
            else f"ONNX Runtime could not start CUDA on it: {error}"
        )
        raise DeviceError(f"cannot use {device}: {problem}") from error


def _supplier(stem: str) -> str:
    """Return the wheel that torch pins for a library such as ``cudnn``, or else torch itself."""
    for requirement in importlib.metadata.requires("torch") or ():
        pin = requirement.partition(";")[0].replace(" ", "")
        if re.match(rf"nvidia-{stem.lower()}\b", pin):
            return f"--no-deps '{pin}'"
    return f"'torch=={importlib.metadata.version('torch')}'"
