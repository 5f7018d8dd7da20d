"""Building the plan: the cells to run, in order, and those already known to skip."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reprogate.api.target import DEVICE
from reprogate.api.tasks import PLAIN
from reprogate.api.tasks.base import Task
from reprogate.envs.devices import expand_devices, gpus_needed
from reprogate.gate.planning.cell_tasks import follows_run, own_tasks, task_of
from reprogate.project.config.project import Project
from reprogate.project.plugins import Catalogue
from reprogate.project.stored.cell_key import CONTROL, CPU, CURRENT, CellKey
from reprogate.project.stored.results import Shards
from reprogate.project.stored.selection import Axes, Selection, selects

NAIVE = "-naive"
_TORCH, _ORT, _ORT_INFERENCE = "torch", "ort", "ort-inference"


class Facts(NamedTuple):
    """What planning must ask of the machines that run the cells: features, modules and GPUs."""

    features: Callable[[str, str], Collection[str]]  # of a target, in an environment
    servable: Callable[[str, Sequence[str]], list[str] | None]  # of targets, in an environment
    gpus: Callable[[], int]
    gpu_advice: str


class Rows(NamedTuple):
    """The run's task, and whether its rows come from a file."""

    task: Task = PLAIN
    from_file: bool = False


_GENERATED = Rows()


@dataclass(frozen=True)
class Plan:
    """The cells to run, in order, each with the reason that it will skip if that is known."""

    cells: dict[CellKey, str | None]
    required: Axes
    notes: list[str]
    shards: Shards | None = None  # if these cells are only one shard of the whole plan


def make_plan(
    project: Project,
    catalogue: Catalogue,
    selection: Selection,
    facts: Facts,
    recorded: Collection[str] = (),
    with_control: bool = False,
    with_naive: bool = False,
    rows: Rows = _GENERATED,
) -> Plan:
    """List the selected cells. ``recorded`` are the ids in the baseline.

    ``with_control`` adds ``clean-training`` for every target that has a cell, and ``with_naive``
    the naive twin of each default target.
    """
    config = project.config
    declared = Axes(
        scenarios=selection.scenarios or config.scenarios,
        targets=selection.targets or list(config.targets),
        envs=selection.envs or config.declared_envs(),
        devices=selection.devices or expand_devices(config.devices, facts.gpus),
    )
    notes: list[str] = []

    @functools.cache
    def targets(env: str) -> Sequence[str]:
        if declared.targets:
            return declared.targets
        chosen = _default_targets(env, facts, notes)
        return [name + NAIVE for name in chosen if with_naive] + chosen

    def wanted(key: CellKey) -> bool:
        if declared.scenarios:
            named = any(selects(selector, key) for selector in declared.scenarios)
            return named or (key.scenario == CONTROL and key.id in recorded)
        scenario = catalogue.scenarios[key.scenario]
        # Another task's scenario runs on the reference only where it is named.
        foreign = scenario.first_task != PLAIN and not (
            key.data or own_tasks(config, [key.target or "-"])
        )
        return not (foreign or key.variant in scenario.on_request) or key.id in recorded

    def why_not(key: CellKey) -> str | None:
        if any(exclusion.matches(key) for exclusion in config.exclude):
            return "the config excludes it"
        scenario = catalogue.scenarios[key.scenario]
        if config.model_of(key.target):
            return None if scenario.model else f"{key.target} is an exported model: it cannot train"
        if scenario.model:
            return 'it probes an exported model: give a target `model = "FOLDER"`'
        task = task_of(key, scenario, config, rows.task)
        if scenario.tasks and not scenario.accepts(task):
            return f"it does not apply to the task {task}"
        needs = [*scenario.needs[key.variant]]
        needs += () if own_tasks(config, [key.target or "-"]) else task.features
        # Code that picks its own device can run on the default GPU, where nothing else is asked.
        picks = declared.devices == ["cuda:0"] and own_tasks(config, [key.target or "-"])
        needs += [DEVICE] if key.device != CPU and not (picks and facts.gpus()) else []
        lacking = [n for n in needs if key.target and n not in facts.features(key.target, key.env)]
        if DEVICE in lacking:
            return f"{key.target} takes no device: give it {{device}}, or a `device` parameter"
        return f"{key.target} lacks the feature {lacking[0]!r}" if lacking else None

    def why_no_gpu(key: CellKey) -> str | None:
        if key.device == CPU or gpus_needed(key.device) <= facts.gpus():
            return None
        return f"{key.device} is not there: {facts.gpu_advice.format(facts.gpus())}"

    matrix = list(_matrix(catalogue, declared, targets, selection.data, rows))
    candidates = {key: why_not(key) for key in matrix if selection.includes(key) and wanted(key)}
    cells = {key: why_no_gpu(key) for key, reason in candidates.items() if reason is None}
    if with_control:
        setups = {key.setup for key in cells}
        controls = (key for key in matrix if key.scenario == CONTROL and key.setup in setups)
        cells = {key: why_no_gpu(key) for key in controls if not why_not(key)} | cells

    # Whatever is required and has no cell gets one that skips, so that it shows as lost.
    for axis, name, has in (selection if selection.narrowed else declared).each():
        key = None if any(map(has, cells)) else next(filter(has, [*candidates, *matrix]), None)
        if key is not None:
            cells[key] = candidates.get(key) or f"the flags leave no cell for the {axis} {name}"
    return Plan(cells, declared, notes)


def _default_targets(env: str, facts: Facts, notes: list[str]) -> list[str]:
    """Choose torch and the installed kind of ORT. With none, ``ort`` stays and its cells skip."""
    served = facts.servable(env, [_TORCH, _ORT, _ORT_INFERENCE])
    chosen = [_TORCH, _ORT]
    if served and _ORT not in served and _ORT_INFERENCE in served:
        chosen = [_TORCH, _ORT_INFERENCE]
    if served is not None:
        able = " and ".join(name for name in chosen if name in served) or "no reference target"
        why = ", as it has no ORT training" if _ORT_INFERENCE in chosen else ""
        notes.append(f"{env} serves {able}{why}")
    return chosen


def _matrix(
    catalogue: Catalogue,
    declared: Axes,
    targets: Callable[[str], Sequence[str]],
    data: str | None,
    rows: Rows,
) -> Iterator[CellKey]:
    """Yield every cell, grouped by environment so that few hold imports in memory at once."""
    scenarios = sorted(catalogue.scenarios.values(), key=lambda each: each.id != CONTROL)
    named = {selector.partition("[")[0] for selector in declared.scenarios}
    trains = not named or any(catalogue.scenarios[name].target for name in named)
    for env, scenario in itertools.product(declared.envs or [CURRENT], scenarios):
        variants = scenario.variants_for(has_data=rows.from_file)
        own = targets(env) if scenario.target and trains else declared.targets
        for variant, device, target in itertools.product(
            variants, declared.devices or [CPU], own if scenario.target else [None]
        ):
            is_plain = scenario.data_for(variant) == "generated" and not follows_run(
                scenario, rows.task
            )
            file = None if is_plain else data
            yield CellKey(scenario.id, variant, file, target, env, device)
