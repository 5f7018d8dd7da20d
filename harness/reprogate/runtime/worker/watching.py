"""Running a target under the observer, and reading what its processes reported."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from reprogate.api.observation import Observation
from reprogate.api.stops import Fail, Stopped
from reprogate.runtime.command_words import function_package, own_package
from reprogate.runtime.frames import Frame
from reprogate.runtime.observer import startup
from reprogate.runtime.observer.findings import SUMMARIES
from reprogate.runtime.places import StoppedAt, frame_in_notebook, users_place
from reprogate.runtime.protocol import OwnTarget, Place


def watch(own: OwnTarget | None, train: Callable[[], object], scratch: Path) -> Observation:
    """Call ``train``, watching this process and every Python process that it starts."""
    reports = scratch / "observed"
    reports.mkdir()
    with _observer(reports):
        train()
    modules = map(own_package, own["steps"] if own else ())
    package = next(filter(None, modules), function_package(own))

    def locate(frames: Sequence[Any]) -> Place | None:
        named: list[Frame] = [
            frame_in_notebook(Path(own["notebook"]), line, text)
            if text and own and own["notebook"]
            else (file, line)
            for file, line, text in frames
        ]
        return users_place(named, [Path.cwd()], package)

    return read_reports(reports, locate)


@contextlib.contextmanager
def devices_seen(scratch: Path) -> Iterator[list[tuple[str, str | None]]]:
    """Yield a list that ends up holding each device on which torch trained within the block.

    Beside each is the ``CUDA_VISIBLE_DEVICES`` of the process that named it.
    """
    seen: list[tuple[str, str | None]] = []
    is_watched = startup.FOLDER in os.environ
    reports = Path(os.environ[startup.FOLDER]) if is_watched else scratch / "observed"
    reports.mkdir(exist_ok=True)
    with contextlib.nullcontext() if is_watched else _observer(reports):
        yield seen
    for report in _reports_in(reports):
        seen += [(device, report["visible"]) for device in report["devices"]]


def read_reports(folder: Path, locate: Callable[[Sequence[Any]], Place | None]) -> Observation:
    """Add up the reports in a folder. ``locate`` finds the user's line among a finding's frames."""
    reports = list(_reports_in(folder))
    findings = [finding for report in reports for finding in report["findings"]]
    faults: list[Fail] = []
    for fault, summary in SUMMARIES.items():
        found = next((each for each in findings if each["fault"] == fault), None)
        if found is not None:
            where = locate(found["frames"])
            # Only the first fault's line becomes the cell's own.
            at = f", at {_short(where)}" if where and faults else ""
            faults.append(Fail(summary, found["evidence"] + at, fault))
            faults[-1].__cause__ = StoppedAt(Stopped(summary), where, "")
    return Observation(
        passes=sum(report["passes"] for report in reports),
        steps=sum(report["steps"] for report in reports),
        faults=faults,
        problem=next(filter(None, (report["problem"] for report in reports)), None),
    )


def _reports_in(folder: Path) -> Iterator[dict[str, Any]]:
    for file in sorted(folder.glob("*.json")):
        with contextlib.suppress(ValueError):  # a full disk cuts one short
            yield json.loads(file.read_bytes())


@contextlib.contextmanager
def _observer(folder: Path) -> Iterator[None]:
    added = startup.variables(os.environ, str(folder))
    before = {name: os.environ[name] for name in added if name in os.environ}
    os.environ.update(added)
    startup.start_from_environment()
    try:
        yield
    finally:
        startup.finish()
        for name in added:
            os.environ.pop(name, None)
        os.environ.update(before)


def _short(place: Place) -> str:
    cell = f", cell {place['cell']}, line " if place["cell"] else ":"
    return f"{place['file']}{cell}{place['line']}"
