"""The executors and reporters that come with reprogate, declared as any plugin's are."""

import importlib
from collections.abc import Callable
from typing import Any

from reprogate import Executor, Reporter

_FORMATS = ("json", "junit", "markdown", "html")


def reprogate_executors() -> list[Executor]:
    return [
        Executor("local", _lazy("envs.executors.local.Workers")),
        Executor("ray", _lazy("envs.executors.ray_cluster.RayCluster")),
    ]


def reprogate_reporters() -> list[Reporter]:
    return [Reporter(name, _lazy(f"output.{name}_report.render")) for name in _FORMATS]


def _lazy(place: str) -> Callable[..., Any]:
    """Import on first use: each command needs few of these."""

    def call(*arguments: object) -> Any:
        module, _, name = place.rpartition(".")
        return getattr(importlib.import_module(f"reprogate.{module}"), name)(*arguments)

    return call
