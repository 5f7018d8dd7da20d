"""Judging a target on a GPU only once its kernels have finished, and by where they really ran."""

from __future__ import annotations

import dataclasses
import os

from reprogate.api.stops import Stopped
from reprogate.api.target import Job, Target, Training
from reprogate.worker.cuda import busy_gpus


def watched(target: Target, in_process: bool) -> Target:
    """Wrap a target to raise late CUDA errors and, if ``in_process``, to report the device used."""

    def train(job: Job) -> Training:
        children = _child_seconds()
        training = target.train(job)
        used = busy_gpus()
        if error := next(filter(None, used.values()), None):
            raise Stopped(f"CUDA error: {error}", "the target returned before it was raised")
        if not in_process or (not used and _child_seconds() > children):
            return training  # it reports its own device, or computed in other processes
        devices = [f"cuda:{ordinal}" for ordinal in used] or ["cpu"]
        return dataclasses.replace(
            training, device=job.device if job.device in devices else devices[0]
        )

    return dataclasses.replace(target, train=train)


def _child_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
