"""What plugins add to the controller: places to run cells, and report formats."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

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
