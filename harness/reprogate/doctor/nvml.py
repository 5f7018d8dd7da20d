"""Querying the NVIDIA kernel driver through NVML, in a child because a broken driver hangs.

NVML lists every GPU of the machine, in an order of its own. Only CUDA knows which ones work.
"""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import sys
import threading
from typing import NamedTuple


class Driver(NamedTuple):
    version: str | None
    gpus: dict[str, tuple[str, int]]  # by UUID: the name, and 86 for compute capability 8.6
    refusals: list[str]  # why NVML did not start, or could not open each other GPU


_asking = threading.Lock()


def ask_driver() -> Driver:
    with _asking:
        return _ask_in_child()


@functools.cache
def _ask_in_child() -> Driver:
    from reprogate.runtime.asking import Question, ask

    library = importlib.util.find_spec("pynvml")  # in an image it is mounted, not installed
    folder = os.path.dirname(str(library and library.origin))
    driver = ask(Question(["-I", "-S", __file__, folder], lambda reply: Driver(*reply), seconds=30))
    return driver or Driver(None, {}, ["asking it crashed or hung"])


def _ask() -> Driver:
    import pynvml

    try:
        pynvml.nvmlInit()
        driver, count = (
            Driver(pynvml.nvmlSystemGetDriverVersion(), {}, []),
            pynvml.nvmlDeviceGetCount(),
        )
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
