"""Building the plan: the cells to run, in order, the task of each, and those known to skip."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reprogate.api.scenario import Scenario
from reprogate.api.target import DEVICE
from reprogate.api.tasks import PLAIN
from reprogate.api.tasks.base import Task
from reprogate.envs.devices import expand_devices, gpus_needed
from reprogate.errors import UsageError
from reprogate.project.config.project import Config
from reprogate.project.plugins import Catalogue
from reprogate.project.stored.cell_key import CONTROL, CPU, CURRENT, CellKey
from reprogate.project.stored.results import Shards
from reprogate.project.stored.selection import Axes, Selection, selects, split_selector

NAIVE = "-naive"
_TORCH, _ORT, _ORT_INFERENCE = "torch", "ort", "ort-inference"


class Machines(NamedTuple):
    """What planning must ask of the machines that run the cells: features, modules and GPUs."""

    features: Callable[[str, str], Collection[str]]  # of a target, in an environment
    servable: Callable[[str, Sequence[str]], list[str] | None]  # of targets, in an environment
    gpus: Callable[[], int]
    gpu_advice: str


@dataclass(frozen=True)
class Plan:
    """The cells to run, in order, each with the reason that it will skip if that is known."""

    cells: dict[CellKey, str | None]
    required: Axes
    notes: list[str]
    shards: Shards | None = None  # if these cells are only one shard of the whole plan


@dataclass
class Planner:
    """Lists the selected cells. Start at ``plan``."""

    config: Config
    catalogue: Catalogue
    selection: Selection
    machines: Machines
    task: Task  # of the data file, or as --task chose
    has_data: bool
    recorded: Collection[str]  # the ids in the baseline
    with_control: bool  # adds clean-training for every target that has a cell
    with_naive: bool  # adds the naive twin of each default target

    def __post_init__(self) -> None:
        config, selection = self.config, self.selection
        self._declared = Axes(
            scenarios=selection.scenarios or config.scenarios,
            targets=selection.targets or list(config.targets),
            envs=selection.envs or config.declared_envs(),
            devices=selection.devices or expand_devices(config.devices, self.machines.gpus),
        )
        self._notes: list[str] = []

    def plan(self) -> Plan:
        matrix = list(self._matrix())
        wanted = (key for key in matrix if self.selection.includes(key) and self._is_wanted(key))
        candidates = {key: self._why_not(key) for key in wanted}
        keys = [key for key, reason in candidates.items() if reason is None]
        if self.with_control:
            setups = {key.setup for key in keys}
            controls = (key for key in matrix if key.scenario == CONTROL and key.setup in setups)
            keys = [key for key in controls if not self._why_not(key)] + keys
        cells = {key: self._why_no_gpu(key) for key in keys}

        # Whatever is required and has no cell gets one that skips, so that it shows as lost.
        required = self.selection if self.selection.narrowed else self._declared
        for axis, name, has in required.each():
            possible = [key for key in (*candidates, *matrix) if has(key)]
            if possible and not any(map(has, cells)):
                key = possible[0]
                cells[key] = candidates.get(key) or f"the flags leave no cell for the {axis} {name}"
        return Plan(cells, self._declared, self._notes)

    def _matrix(self) -> Iterator[CellKey]:
        """Yield every cell, grouped by environment so that few keep imports in memory at once."""
        declared, known = self._declared, self.catalogue.scenarios
        scenarios = sorted(known.values(), key=lambda each: each.id != CONTROL)
        named = [known[split_selector(selector)[0]] for selector in declared.scenarios]
        trains = not named or any(scenario.target for scenario in named)
        for env in declared.envs or [CURRENT]:
            targets = declared.targets
            if trains and not targets:
                targets = self._default_targets(env)
            for scenario in scenarios:
                for variant, device, target in itertools.product(
                    scenario.variants_for(self.has_data),
                    declared.devices or [CPU],
                    targets if scenario.target else [None],
                ):
                    generated = scenario.data_for(variant) == "generated"
                    is_plain = generated and not follows_run(scenario, self.task)
                    data = None if is_plain else self.selection.data
                    yield CellKey(scenario.id, variant, data, target, env, device)

    def _default_targets(self, env: str) -> list[str]:
        """Choose torch and the installed kind of ORT. With none, ``ort`` stays and skips."""
        served = self.machines.servable(env, [_TORCH, _ORT, _ORT_INFERENCE])
        chosen = [_TORCH, _ORT]
        if served and _ORT not in served and _ORT_INFERENCE in served:
            chosen = [_TORCH, _ORT_INFERENCE]
        if served is not None:
            able = " and ".join(name for name in chosen if name in served) or "no reference target"
            why = ", as it has no ORT training" if _ORT_INFERENCE in chosen else ""
            self._notes.append(f"{env} serves {able}{why}")
        twins = [name + NAIVE for name in chosen] if self.with_naive else []
        return twins + chosen

    def _is_wanted(self, key: CellKey) -> bool:
        if self._declared.scenarios:
            named = any(selects(selector, key) for selector in self._declared.scenarios)
            return named or (key.scenario == CONTROL and key.id in self.recorded)
        if key.id in self.recorded:
            return True
        scenario = self.catalogue.scenarios[key.scenario]
        if key.variant in scenario.on_request:
            return False
        # Another task's scenario runs on the reference only where it is named.
        return bool(scenario.first_task == PLAIN or key.data or _own_task(self.config, key.target))

    def _why_not(self, key: CellKey) -> str | None:
        """Say why a cell cannot run on any machine, if it cannot."""
        if any(exclusion.matches(key) for exclusion in self.config.exclude):
            return "the config excludes it"
        scenario = self.catalogue.scenarios[key.scenario]
        if self.config.model_of(key.target):
            return None if scenario.model else f"{key.target} is an exported model: it cannot train"
        if scenario.model:
            return 'it probes an exported model: give a target `model = "FOLDER"`'
        task = task_of(key, scenario, self.config, self.task)
        if scenario.tasks and not scenario.accepts(task):
            return f"it does not apply to the task {task}"
        if key.target is None:
            return None
        needs = self._needed_features(key, scenario, task)
        lacking = [
            need for need in needs if need not in self.machines.features(key.target, key.env)
        ]
        if DEVICE in lacking:
            return f"{key.target} takes no device: give it {{device}}, or a `device` parameter"
        return f"{key.target} lacks the feature {lacking[0]!r}" if lacking else None

    def _needed_features(self, key: CellKey, scenario: Scenario, task: Task) -> list[str]:
        needs = list(scenario.needs[key.variant])
        is_own = _own_task(self.config, key.target) is not None
        if not is_own:
            needs += task.features
        # Code that picks its own device can run on the default GPU, where nothing else is asked.
        picks = is_own and self._declared.devices == ["cuda:0"]
        if key.device != CPU and not (picks and self.machines.gpus()):
            needs.append(DEVICE)
        return needs

    def _why_no_gpu(self, key: CellKey) -> str | None:
        machines = self.machines
        if key.device == CPU or gpus_needed(key.device) <= machines.gpus():
            return None
        return f"{key.device} is not there: {machines.gpu_advice.format(machines.gpus())}"


def own_tasks(config: Config, chosen: list[str]) -> dict[str, Task]:
    """Return the task of each of the user's own targets: the ``chosen`` ones, or else all."""
    tasks = {name: _own_task(config, name) for name in chosen or config.targets}
    return {name: task for name, task in tasks.items() if task}


def _own_task(config: Config, target: str | None) -> Task | None:
    table = config.targets.get(target or "")
    return table.rows_task if table and table.is_program else None


def task_of(key: CellKey, scenario: Scenario, config: Config, of_run: Task) -> Task:
    """Return a cell's task: its target's own, the data's, or else its scenario's first."""
    return _own_task(config, key.target) or (of_run if key.data else scenario.first_task)


def follows_run(scenario: Scenario, of_run: Task) -> bool:
    """Say whether a scenario generates its rows for the run's task, and so is named after it."""
    return of_run != PLAIN and scenario.accepts(of_run)


def check_fit(own: dict[str, Task], of_run: Task, source: str) -> None:
    """Refuse rows that a target would misread."""
    for name, task in own.items():
        if task != of_run:
            keys = "`task`" if task.name != of_run.name else "`text_pair`"
            raise UsageError(
                f"{source} is {of_run}, and the target {name} is {task}. Set the target's {keys}, "
                "read the rows otherwise with --task or --text, or choose another --target."
            )
