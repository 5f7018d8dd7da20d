"""How many jobs and GPUs an executor offers. The default is this machine's capacity."""

import os
from collections.abc import Callable
from typing import NamedTuple

from reprogate.envs.devices import visible_gpus

_MOST_DEFAULT_JOBS = 8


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
