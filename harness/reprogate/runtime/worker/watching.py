"""Running a cell's target under the observer."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from reprogate.api.events import Stack
from reprogate.api.findings import Where
from reprogate.api.observation import Observation
from reprogate.api.recording import Process, Recording
from reprogate.api.target import Job, Target, Training
from reprogate.runtime.command_words import function_package, own_package
from reprogate.runtime.observer import startup
from reprogate.runtime.observing import declared_by, observing, read_processes
from reprogate.runtime.places import frame_in_notebook, users_line
from reprogate.runtime.protocol import Launch, OwnTarget


@contextlib.contextmanager
def recorded(launch: Launch, scratch: Path) -> Iterator[list[Process]]:
    """Yield a list that holds the block's processes once it has ended. Such blocks may nest."""
    processes: list[Process] = []
    folder = Path(os.environ.get(startup.FOLDER) or scratch / "observed")
    try:
        with contextlib.ExitStack() as stack:
            if startup.FOLDER not in os.environ:
                folder.mkdir()
                stack.enter_context(observing(folder, launch["observers"], launch["sources"]))
            yield processes
    finally:
        processes += read_processes(folder)


def observed(launch: Launch, target: Target, failed: list[Process]) -> Target:
    """Wrap a target so that ``failed`` holds the processes of its last training, if that raised."""

    def train(job: Job) -> Training:
        failed.clear()
        processes: list[Process] = []
        try:
            with recorded(launch, job.scratch) as processes:
                return target.train(job)
        except Exception:
            failed.extend(processes)
            raise

    return dataclasses.replace(target, train=train)


def watch(
    launch: Launch, own: OwnTarget | None, train: Callable[[], object], scratch: Path
) -> Observation:
    """Call ``train`` under the observer, and run the detectors on what it did."""
    with recorded(launch, scratch) as processes:
        train()
    modules = map(own_package, own["steps"] if own else ())
    package = next(filter(None, modules), function_package(own))

    def where(stack: Stack) -> Where | None:
        frames = []
        for frame in stack:
            if frame.source and own and own["notebook"]:
                frames.append(frame_in_notebook(Path(own["notebook"]), frame.line, frame.source))
            else:
                frames.append((frame.file, frame.line))
        return users_line(frames, package)

    detectors = [each for _, each in declared_by(launch["observers"], "reprogate_detectors")]
    return Observation.of(Recording(processes=processes, where=where), detectors)
