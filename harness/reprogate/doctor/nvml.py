"""Querying the NVIDIA driver through NVML, in a child process because a broken driver hangs."""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import sys
from typing import Any, NamedTuple


class Gpu(NamedTuple):
    name: str
    uuid: str
    architecture: int  # 86 for compute capability 8.6


class Driver(NamedTuple):
    version: str | None
    gpus: list[Gpu]
    problem: str = ""


@functools.cache
def ask_driver() -> Driver:
    """Give the driver's version and its GPUs, or the reason that it gave none."""
    from reprogate.worker.asking import Question, ask  # the child runs this file without reprogate

    def read(reply: Any) -> Driver:
        version, gpus, problem = reply
        return Driver(version, [Gpu(*gpu) for gpu in gpus], problem)

    library = importlib.util.find_spec("pynvml")  # in an image it is mounted, not installed
    folder = os.path.dirname(str(library and library.origin))
    driver = ask(Question(["-I", __file__, folder], read, seconds=30))
    return driver or Driver(None, [], "asking it crashed or hung")


def _ask() -> Driver:
    import pynvml

    try:
        pynvml.nvmlInit()
        gpus = []
        for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())):
            high, low = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
            name, uuid = pynvml.nvmlDeviceGetName(handle), pynvml.nvmlDeviceGetUUID(handle)
            gpus.append(Gpu(name, uuid, 10 * high + low))
        return Driver(pynvml.nvmlSystemGetDriverVersion(), gpus)
    except pynvml.NVMLError as error:
        return Driver(None, [], str(error))


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    print(json.dumps(_ask()))
