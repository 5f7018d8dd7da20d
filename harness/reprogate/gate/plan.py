"""Building the plan: the cells to run, in order, and those known to skip."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from reprogate.api.scenario import Scenario
from reprogate.api.target import DEVICE
from reprogate.api.tasks import PLAIN
from reprogate.api.tasks.base import Task
from reprogate.envs.devices import expand_devices, gpus_needed
from reprogate.gate.loading import Run
from reprogate.gate.tasks import follows_run, own_task, task_of
from reprogate.project.stored.cell_key import CONTROL, CPU, CURRENT, OWN_RUN, CellKey
from reprogate.project.stored.results import Shards
from reprogate.project.stored.selection import Axes, selects, split_selector

NAIVE = "-naive"
_TORCH, _ORT, _ORT_INFERENCE = "torch", "ort", "ort-inference"


@dataclass(frozen=True)
class Plan:
    """The cells to run, in order, each with the reason that it will skip if that is known."""

    cells: dict[CellKey, str | None]
    required: Axes
    notes: list[str]
    shards: Shards | None = None  # if these cells are only one shard of the whole plan


class Planner:
    """Lists the selected cells. Start at ``plan``."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._config = config = run.project.config
        self._recorded = run.baseline.cells if run.baseline else {}
        self._features = functools.cache(functools.partial(run.tasks.features, run.pool))
        selection = run.selection
        self._declared = Axes(
            scenarios=selection.scenarios or config.scenarios,
            targets=selection.targets or list(config.targets),
            envs=selection.envs or config.declared_envs(),
            devices=selection.devices or expand_devices(config.devices, self._run.capacity.gpus),
        )
        self._notes: list[str] = []
        as_is = [config.target(name).is_as_is for name in self._declared.targets]
        self._has_only_commands = bool(as_is) and all(as_is)

    def plan(self) -> Plan:
        selection, matrix = self._run.selection, list(self._matrix())
        wanted = (key for key in matrix if selection.includes(key) and self._is_wanted(key))
        candidates = {key: self._why_not(key) for key in wanted}
        keys = [key for key, reason in candidates.items() if reason is None]
        if self._run.request.update_baseline:  # add the control of every target that has a cell
            setups = {key.setup for key in keys}
            controls = (key for key in matrix if key.scenario == CONTROL and key.setup in setups)
            keys = [key for key in controls if not self._why_not(key)] + keys
        cells = {key: self._why_no_gpu(key) for key in keys}

        # Whatever is required and has no cell gets one that skips, so that it shows as lost.
        required = selection if selection.narrowed else self._declared
        for axis, name, has in required.each():
            possible = [key for key in (*candidates, *matrix) if has(key)]
            if possible and not any(map(has, cells)):
                key = possible[0]
                cells[key] = candidates.get(key) or f"the flags leave no cell for the {axis} {name}"
        return Plan(cells, self._declared, self._notes)

    def _matrix(self) -> Iterator[CellKey]:
        """Yield every cell, grouped by environment so that few keep imports in memory at once."""
        declared, known = self._declared, self._run.catalogue.scenarios
        scenarios = sorted(known.values(), key=lambda each: each.id != CONTROL)
        named = [known[split_selector(selector)[0]] for selector in declared.scenarios]
        trains = not named or any(scenario.target for scenario in named)
        for env in declared.envs or [CURRENT]:
            targets = declared.targets
            if trains and not targets:
                targets = self._default_targets(env)
            for scenario in scenarios:
                for variant, device, target in itertools.product(
                    scenario.variants_for(self._run.request.data is not None),
                    declared.devices or [CPU],
                    targets if scenario.target else [None],
                ):
                    generated = scenario.data_for(variant) == "generated"
                    is_plain = generated and not follows_run(scenario, self._run.tasks.task)
                    data = None if is_plain else self._run.selection.data
                    yield CellKey(scenario.id, variant, data, target, env, device)

    def _default_targets(self, env: str) -> list[str]:
        """Choose torch and the installed kind of ORT. With none, ``ort`` stays and skips."""
        served = self._run.tasks.servable(self._run.pool, env, [_TORCH, _ORT, _ORT_INFERENCE])
        chosen = [_TORCH, _ORT]
        if served and _ORT not in served and _ORT_INFERENCE in served:
            chosen = [_TORCH, _ORT_INFERENCE]
        if served is not None:
            able = " and ".join(name for name in chosen if name in served) or "no reference target"
            why = ", as it has no ORT training" if _ORT_INFERENCE in chosen else ""
            self._notes.append(f"{env} serves {able}{why}")
        twins = [name + NAIVE for name in chosen] if self._run.request.with_naive else []
        return twins + chosen

    def _is_wanted(self, key: CellKey) -> bool:
        if self._declared.scenarios:
            named = any(selects(selector, key) for selector in self._declared.scenarios)
            return named or (key.scenario == CONTROL and key.id in self._recorded)
        if key.id in self._recorded:
            return True
        scenario = self._run.catalogue.scenarios[key.scenario]
        if self._config.target(key.target).is_as_is:
            return key.scenario == OWN_RUN
        if key.target is None and self._has_only_commands:
            return False
        if key.variant in scenario.on_request:
            return False
        # Another task's scenario runs on the reference only where it is named.
        return bool(scenario.first_task == PLAIN or key.data or own_task(self._config, key.target))

    def _why_not(self, key: CellKey) -> str | None:
        """Say why a cell cannot run on any machine, if it cannot."""
        if any(exclusion.matches(key) for exclusion in self._config.exclude):
            return "the config excludes it"
        scenario = self._run.catalogue.scenarios[key.scenario]
        if self._config.target(key.target).model:
            return None if scenario.model else f"{key.target} is an exported model: it cannot train"
        if scenario.model:
            return 'it probes an exported model: give a target `model = "FOLDER"`'
        if self._config.target(key.target).is_as_is:
            if not scenario.as_is or key.data:
                return f"it needs rows of reprogate's own: give {key.target} {{train}}"
        elif key.scenario == OWN_RUN:
            return "it is for a command as it is. Write one with: reprogate init -- COMMAND"
        task = task_of(key, scenario, self._config, self._run.tasks.task)
        if scenario.tasks and not scenario.accepts(task):
            return f"it does not apply to the task {task}"
        if key.target is None:
            return None
        needs = self._needed_features(key, scenario, task)
        lacking = [need for need in needs if need not in self._features(key.target, key.env)]
        if DEVICE in lacking:
            return f"{key.target} takes no device: give it {{device}}, or a `device` parameter"
        return f"{key.target} lacks the feature {lacking[0]!r}" if lacking else None

    def _needed_features(self, key: CellKey, scenario: Scenario, task: Task) -> list[str]:
        needs = list(scenario.needs[key.variant])
        is_own = own_task(self._config, key.target) is not None
        if not is_own:
            needs += task.features
        # Code that picks its own device can run on the default GPU, where nothing else is asked.
        picks = is_own and self._declared.devices == ["cuda:0"]
        if key.device != CPU and not (picks and self._run.capacity.gpus()):
            needs.append(DEVICE)
        return needs

    def _why_no_gpu(self, key: CellKey) -> str | None:
        capacity = self._run.capacity
        if key.device == CPU or gpus_needed(key.device) <= capacity.gpus():
            return None
        return f"{key.device} is not there: {capacity.gpu_advice.format(capacity.gpus())}"
