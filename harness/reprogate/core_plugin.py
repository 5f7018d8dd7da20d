"""The adapters, executors and reporters that come with reprogate, declared as any plugin's are."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from reprogate import Adapter, Executor, Reporter

_FORMATS = ("json", "junit", "markdown", "html")


def reprogate_adapters() -> list[Adapter]:
    return [
        Adapter("python", "sys", _lazy("runtime.observer.adapters.python.attach")),
        Adapter("torch", "torch", _lazy("runtime.observer.adapters.torch.hooks.attach")),
    ]


def reprogate_executors() -> list[Executor]:
    return [
        Executor("local", _lazy("envs.executors.local.Workers")),
        Executor("ray", _lazy("envs.executors.ray_cluster.RayCluster")),
    ]


def reprogate_reporters() -> list[Reporter]:
    return [Reporter(name, _lazy(f"output.{name}_report.render")) for name in _FORMATS]


def _lazy(place: str) -> Callable[..., Any]:
    """Import on first use: each command needs few of these."""

    @functools.cache
    def load() -> Any:
        module, _, name = place.rpartition(".")
        return getattr(importlib.import_module(f"reprogate.{module}"), name)

    return lambda *arguments: load()(*arguments)
