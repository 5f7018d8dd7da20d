"""Querying the NVIDIA kernel driver through NVML, in a child because a broken driver hangs.

NVML lists every GPU of the machine, in an order of its own. Only CUDA knows which ones work.
"""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple


class Driver(NamedTuple):
    version: str | None
    gpus: dict[str, tuple[str, int]]  # by UUID: the name, and 86 for compute capability 8.6
    refusals: list[str]  # why NVML did not start, or could not open each other GPU


@functools.cache
def ask_driver() -> Future[Driver]:
    """Start asking, unless that has begun."""
    return ThreadPoolExecutor(1).submit(_ask_in_child)


def _ask_in_child() -> Driver:
    library = importlib.util.find_spec("pynvml")  # in an image it is mounted, not installed
    folder = os.path.dirname(str(library and library.origin))
    command = [sys.executable, "-I", "-S", __file__, folder]
    try:
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        return Driver(*json.loads(child.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, ValueError, LookupError, TypeError):
        return Driver(None, {}, ["asking it crashed or hung"])


def _ask() -> Driver:
    import pynvml

    try:
        pynvml.nvmlInit()
        driver = Driver(pynvml.nvmlSystemGetDriverVersion(), {}, [])
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        return Driver(None, {}, [str(error)])
    for index in range(count):
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            high, low = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
            name = pynvml.nvmlDeviceGetName(handle)
            driver.gpus[pynvml.nvmlDeviceGetUUID(handle)] = name, 10 * high + low
        except pynvml.NVMLError as error:
            driver.refusals.append(f"GPU {index} of nvidia-smi cannot be opened: {error}")
    return driver


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    print(json.dumps(_ask()))
