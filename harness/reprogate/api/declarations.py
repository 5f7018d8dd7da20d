"""Reading what a plugin module declares, in the same way for the controller and workers."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from reprogate.api.checks import Check
from reprogate.api.extensions import Executor, Reporter
from reprogate.api.fault import Fault
from reprogate.api.observation import Adapter, Detector
from reprogate.api.scenario import Scenario
from reprogate.api.target import Target

HOOKS: dict[str, type] = {
    "reprogate_faults": Fault,
    "reprogate_scenarios": Scenario,
    "reprogate_targets": Target,
    "reprogate_checks": Check,
    "reprogate_adapters": Adapter,
    "reprogate_detectors": Detector,
    "reprogate_executors": Executor,
    "reprogate_reporters": Reporter,
}


def declared(plugin: ModuleType, hook: str) -> list[Any]:
    """List what the plugin's hook returns, then its module-level declarations of that kind."""
    kind = HOOKS[hook]
    returned = list(getattr(plugin, hook)()) if hasattr(plugin, hook) else []
    for item in returned:
        if not isinstance(item, kind):
            raise TypeError(f"{hook} must return {kind.__name__} objects, not {item!r}")
    assigned = [item for item in vars(plugin).values() if isinstance(item, kind)]
    return list({id(item): item for item in returned + assigned}.values())


def name_of(declaration: Any) -> str:
    """Give the id or name by which users ask for a declaration."""
    return str(declaration.id if isinstance(declaration, (Fault, Scenario)) else declaration.name)
