"""What a plugin module declares, read in the same way by the controller and by workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from reprogate.api.checks import Check
from reprogate.api.fault import Fault
from reprogate.api.observation import Adapter, Detector
from reprogate.api.scenario import Scenario
from reprogate.api.target import Target

if TYPE_CHECKING:
    from reprogate.project.stored.results import Results


class Pool(Protocol):
    """Runs tasks. A task and its answer are opaque JSON values: hand them to ``Workers``."""

    def run(self, task: dict[str, Any]) -> dict[str, Any]:
        """Run one task to its end. Called from several threads at once."""

    def close(self) -> None:
        """End everything that was started. Calls of ``run`` in progress must then return."""


@dataclass(frozen=True)
class Executor:
    """A place to run cells, chosen by ``--executor NAME``."""

    name: str
    start: Callable[[], Pool]


@dataclass(frozen=True)
class Reporter:
    """A report format, chosen by ``--report NAME=FILE``."""

    name: str
    render: Callable[[Results], str]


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
    """Return the id or name by which users ask for a declaration."""
    return str(declaration.id if isinstance(declaration, (Fault, Scenario)) else declaration.name)
