"""Diagnose and reproduce faults of PyTorch and ONNX Runtime text classification.

The names in ``__all__`` are the whole public API. They load on first use, because workers import
this package in environments that hold nothing but the standard library.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reprogate.api import events
    from reprogate.api.cell import Cell
    from reprogate.api.checks import Check, Survey
    from reprogate.api.declarations import Executor, Reporter
    from reprogate.api.fault import Fault
    from reprogate.api.findings import Finding
    from reprogate.api.observation import Adapter, Detector, Recorder
    from reprogate.api.recording import Process, Recording
    from reprogate.api.scenario import Scenario, scenario
    from reprogate.api.stops import Fail, Skip, Stopped, Unjudged
    from reprogate.api.target import Job, Target, Training
    from reprogate.api.trial import Row, Trial
    from reprogate.envs.executors.local import Workers
    from reprogate.errors import UsageError
    from reprogate.gate.python_api import run
    from reprogate.project.stored.results import CellResult, Results

__version__ = "0.1.0"

__all__ = [
    "Adapter",
    "Cell",
    "CellResult",
    "Check",
    "Detector",
    "Executor",
    "Fail",
    "Fault",
    "Finding",
    "Job",
    "Process",
    "Recorder",
    "Recording",
    "Reporter",
    "Results",
    "Row",
    "Scenario",
    "Skip",
    "Stopped",
    "Survey",
    "Target",
    "Training",
    "Trial",
    "Unjudged",
    "UsageError",
    "Workers",
    "events",
    "run",
    "scenario",
]

_HOMES = {
    "api.cell": ("Cell",),
    "api.checks": ("Check", "Survey"),
    "api.findings": ("Finding",),
    "api.declarations": ("Executor", "Reporter"),
    "api.fault": ("Fault",),
    "api.observation": ("Adapter", "Detector", "Recorder"),
    "api.recording": ("Process", "Recording"),
    "api.scenario": ("Scenario", "scenario"),
    "api.stops": ("Fail", "Skip", "Stopped", "Unjudged"),
    "api.target": ("Job", "Target", "Training"),
    "api.trial": ("Row", "Trial"),
    "errors": ("UsageError",),
    "project.stored.results": ("CellResult", "Results"),
    "gate.python_api": ("run",),
    "envs.executors.local": ("Workers",),
}


def __getattr__(name: str) -> Any:
    if name == "events":
        return importlib.import_module(f"{__name__}.api.events")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
