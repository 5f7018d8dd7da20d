"""Describing a cell to a worker."""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Collection, Sequence
from typing import Any

from reprogate.api.extensions import Pool
from reprogate.api.target import DEVICE
from reprogate.api.trial import Trial
from reprogate.catalogue.plugins import Catalogue
from reprogate.config.envs import IMAGE_PYTHON, EnvConfig
from reprogate.config.project import Project
from reprogate.config.targets import TargetConfig
from reprogate.matrix.cell_key import CPU, CURRENT, CellKey


def find_env(project: Project, catalogue: Catalogue, name: str) -> EnvConfig:
    """Give a declared environment, else ``current`` or a scenario's ready one."""
    if name in project.envs:
        return project.envs[name]
    return EnvConfig() if name == CURRENT else EnvConfig.of(catalogue.ready_environments[name])


def describe_env(project: Project, env: EnvConfig) -> dict[str, Any]:
    """Say how to get an environment on the machine that runs the cell. Empty is its own Python."""
    if env.image:
        return {"image": env.image, "python": env.interpreter or IMAGE_PYTHON, "memory": env.memory}
    if env.is_built:
        return {"recipe": env.model_dump(include={"packages", "requirements", "python"})}
    if env.interpreter is None:
        return {}
    named = os.path.expanduser(env.interpreter)
    on_path = None if os.sep in named else shutil.which(named)
    # Never resolved: a venv's python is a link, and its target is outside the venv.
    path = project.root / (on_path or named)
    return {"python": str(path / "bin" / "python" if os.path.isdir(path) else path)}


class Tasks:
    """Makes each cell's self-contained JSON task. ``trials`` holds the user's rows, by use."""

    def __init__(
        self,
        project: Project,
        catalogue: Catalogue,
        trials: dict[str, Trial],
        timeout: float,
        fresh: bool,
        tokenizer: str | None,
    ) -> None:
        self.tokenizer = tokenizer
        self._project = project
        self._catalogue = catalogue
        self._trials = trials
        self._timeout = timeout
        self._fresh = fresh
        homes = (home for (kind, _), home in catalogue.homes.items() if kind == "scenarios")
        self._plugins = sorted(set(homes))
        self.environment = functools.cache(
            lambda name: describe_env(project, find_env(project, catalogue, name))
        )
        root = project.root
        self._path = [str(f) for f in (root, root / "src") if project.file and f.is_dir()]

    def for_cell(self, key: CellKey, fresh: bool = False) -> dict[str, Any]:
        scenario = self._catalogue.scenarios[key.scenario]
        trial = self._trials.get(scenario.data_for(key.variant))
        return {
            # CUDA does not survive a fork, so a GPU cell always gets a new interpreter.
            **self._task(key.target, key.env, scenario.preload, fresh or key.device != CPU),
            "scenario": self._catalogue.reference("scenarios", key.scenario),
            "variant": key.variant,
            "device": key.device,
            "rows": trial and vars(trial),
            "tokenizer": self.tokenizer if scenario.tokenizer else None,
        }

    def features(self, pool: Pool, target: str, env: str) -> Collection[str]:
        """Give a target's features. For a function, that takes a worker."""
        own = self._own(target)
        if own is None:
            return self._catalogue.targets[target].features
        if own.command:
            return [DEVICE] if own.uses(DEVICE) else []
        answer = pool.run({**self._task(target, env), "scenario": None, "device": CPU})
        # If it cannot even be imported, keep every cell: each will show the real error.
        return list(answer.get("features", [DEVICE]))

    def servable(self, pool: Pool, env: str, targets: Sequence[str]) -> list[str] | None:
        """List the targets whose modules an environment has; ``None`` if it cannot be asked."""
        needs = {name: set(self._catalogue.targets[name].requires) for name in targets}
        modules = sorted(set().union(*needs.values()))
        question = {**self._task(None, env), "modules": modules, "device": CPU, "fresh": False}
        installed = pool.run({**question, "timeout": max(self._timeout, 30)}).get("installed")
        return None if installed is None else [n for n in targets if needs[n] <= set(installed)]

    def _own(self, target: str | None) -> TargetConfig | None:
        own = self._project.config.targets.get(target or "")
        return own if own and own.model_fields_set else None

    def _task(
        self, target: str | None, env: str, preload: Sequence[str] = (), fresh: bool = False
    ) -> dict[str, Any]:
        own = self._own(target)
        described: dict[str, Any] | None = None
        if own is not None:
            described = own.model_dump() | {"name": target, "command": own.words}
            described["predicts"] = own.uses("predictions")
            if own.function:
                described["requires"] = ["pandas", *own.requires]
                preload = [*preload, "pandas", own.function.partition(":")[0]]
        elif target is not None:
            described = dict(self._catalogue.reference("targets", target))
            preload = [*preload, *self._catalogue.targets[target].preload]
        launch = {
            "env": self.environment(env),
            "sources": self._catalogue.sources,
            "plugins": self._plugins,
            "root": str(self._project.root),
            "path": self._path,
            "preload": list(dict.fromkeys(preload)),
            # Imports are shared by many cells, so a tight limit for one cell does not bind them.
            "import_timeout": max(self._timeout, 30),
        }
        return {
            "launch": launch,
            "target": described,
            "timeout": self._timeout,
            "fresh": fresh or self._fresh,
        }
