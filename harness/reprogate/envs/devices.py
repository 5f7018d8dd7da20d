"""Device names, and the GPUs that this machine has."""

import functools
import os
import re
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

from reprogate.api.checks import CudaDriver
from reprogate.errors import unknown
from reprogate.project.stored.cell_key import CPU
from reprogate.runtime.asking import ask_cuda

_MOST_DEFAULT_JOBS = 8
_asking = threading.Lock()


def expand_devices(names: Iterable[str], gpus: Callable[[], int]) -> list[str]:
    """Normalise device names to ``cpu`` or ``cuda:N``. ``gpus`` counts the GPUs for ``all``."""
    devices = []
    for name in names:
        ordinal = re.fullmatch(r"cuda(?::([0-9]{1,6}))?", name)
        if ordinal:
            devices.append(f"cuda:{int(ordinal[1] or 0)}")
        elif name == "all":
            devices += [CPU, *(f"cuda:{index}" for index in range(gpus()))]
        elif name == CPU:
            devices.append(CPU)
        else:
            raise unknown("device", name, [CPU, "cuda", "cuda:0", "all"])
    return list(dict.fromkeys(devices))


def gpus_needed(device: str) -> int:
    """Count the GPUs that a process must see for this device to exist."""
    return 0 if device == CPU else int(device.partition(":")[2]) + 1


def gpus_up_to(device: str) -> list[str]:
    """List the GPUs up to ``device``, which a container needs to number it as the host does."""
    return visible_gpus()[: gpus_needed(device)] if device != CPU else []


def visible_gpus() -> list[str]:
    """List the ids of the GPUs that a CUDA program started from here would see, in its order."""
    return [gpu.id for gpu in cuda_here().gpus]


def cuda_here() -> CudaDriver:
    with _asking:
        return _ask_cuda(os.environ.get("CUDA_VISIBLE_DEVICES"))


@functools.cache
def _ask_cuda(visible: str | None) -> CudaDriver:
    """``visible`` is only a key for the cache: Ray sets it anew for each task."""
    return ask_cuda()


class Capacity(NamedTuple):
    jobs: int
    gpus: Callable[[], int]  # the most that one cell can see
    gpu_advice: str  # shown when a requested GPU is absent; {} is the count
    remote: bool = False


def local_capacity() -> Capacity:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Capacity(
        min(cpus or 1, _MOST_DEFAULT_JOBS),
        lambda: len(visible_gpus()),
        "the NVIDIA driver shows {} GPUs. Check nvidia-smi and CUDA_VISIBLE_DEVICES.",
    )
