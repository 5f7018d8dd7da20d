"""What the NVIDIA driver says, through NVML. It is asked in a child: a broken driver hangs."""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import subprocess
import sys
from typing import NamedTuple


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
    library = importlib.util.find_spec("pynvml")  # in an image it is mounted, not installed
    try:
        command = [sys.executable, "-I", __file__, os.path.dirname(str(library and library.origin))]
        asked = subprocess.run(command, capture_output=True, timeout=30)
        version, gpus, problem = json.loads(asked.stdout)
    except (subprocess.SubprocessError, ValueError):
        return Driver(None, [], "asking it crashed or hung")
    return Driver(version, [Gpu(*gpu) for gpu in gpus], problem)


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
