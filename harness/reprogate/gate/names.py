"""Checking every name that the user gave, in flags or in the config."""

from collections.abc import Callable, Iterator, Sequence

from reprogate.api.scenario import Scenario
from reprogate.api.target import ENCODER
from reprogate.envs.devices import expand_devices
from reprogate.errors import UsageError, unknown
from reprogate.project.config.project import Project
from reprogate.project.plugins import Catalogue
from reprogate.project.stored.cell_key import CURRENT
from reprogate.project.stored.selection import Axes, Selection, split_selector

# A config may give these built-in names to its own targets, so that older configs stay valid.
_ADDED_TARGETS = ("ort-inference", "ort-inference-naive")


def select(
    project: Project,
    catalogue: Catalogue,
    flags: Axes,
    data: str | None = None,
    cells: Sequence[str] | None = None,
    gpus: Callable[[], int] = lambda: 0,
) -> Selection:
    """Return what the flags select, or refuse a name that does not exist."""
    for selector in flags.scenarios:
        _check_selector(selector, catalogue, data)
        _check_data(selector, catalogue, data)
    _check_config(project, catalogue, data)
    for selector in () if flags.scenarios else project.config.scenarios:
        _check_data(selector, catalogue, data)
    for name in flags.targets:
        if name not in _targets(project, catalogue):
            raise unknown("target", name, _targets(project, catalogue))
    scenarios = catalogue.scenarios.values()
    replaced = [each.id for each in scenarios if each.data != "generated" or each.data_variant]
    return Selection(
        scenarios=list(dict.fromkeys(flags.scenarios)),
        targets=list(dict.fromkeys(flags.targets)),
        envs=list(dict.fromkeys(expand_envs(flags.envs, project, catalogue))),
        devices=expand_devices(flags.devices, gpus),
        data=data,
        data_scenarios=replaced if data else [],
        cells=None if cells is None else list(cells),
    )


def find_scenario(selector: str, project: Project, catalogue: Catalogue) -> Scenario:
    """Look up a scenario for a command with no ``--data``; refuse one that needs a data file."""
    scenario = catalogue.scenarios.get(split_selector(selector)[0])
    if scenario and scenario.data == "whole":
        raise UsageError(f"{selector} needs your file: use reprogate run --data FILE.")
    select(project, catalogue, Axes(scenarios=[selector]))
    return catalogue.scenarios[split_selector(selector)[0]]


def expand_envs(names: Sequence[str], project: Project, catalogue: Catalogue) -> Iterator[str]:
    """Yield the named environments, expanding a version axis into each of its members."""
    for name in names:
        if name in project.config.envs:
            yield from project.config.envs[name].expand(name)
        elif name in _envs(project, catalogue):
            yield name
        else:
            raise unknown("environment", name, _envs(project, catalogue))


def _targets(project: Project, catalogue: Catalogue) -> list[str]:
    return list({**project.config.targets, **catalogue.targets})


def _envs(project: Project, catalogue: Catalogue) -> list[str]:
    return list(dict.fromkeys([*project.envs, CURRENT, *catalogue.ready_environments]))


def _check_config(project: Project, catalogue: Catalogue, data: str | None) -> None:
    config = project.config
    for name, target in config.targets.items():
        own = target.is_program or target.model
        if not own and name not in catalogue.targets:
            hint = "config, which gives it no `command` or `function`"
            raise unknown("target", name, catalogue.targets, hint)
        if own and name in catalogue.targets and name not in _ADDED_TARGETS:
            raise UsageError(f"duplicate target {name!r}: a plugin declares it too. Rename yours.")
        if target.encoder and ENCODER not in catalogue.targets[name].features:
            raise UsageError(f"the target {name} takes no `encoder`. Leave it out.")
    for selector in (*config.scenarios, *(each.scenario for each in config.exclude)):
        if selector is not None:
            _check_selector(selector, catalogue, data)
    expand_devices(config.devices, lambda: 0)
    known = {"target": _targets(project, catalogue), "env": _envs(project, catalogue)}
    for exclusion in config.exclude:
        for axis in sorted(exclusion.model_fields_set.intersection(known)):
            if not any(exclusion.fits(axis, name) for name in known[axis]):
                raise unknown(axis, getattr(exclusion, axis), known[axis], "[[exclude]]")
        if exclusion.device is not None and "*" not in exclusion.device:
            expand_devices([exclusion.device], lambda: 0)


def _check_data(selector: str, catalogue: Catalogue, data: str | None) -> None:
    name, variant = split_selector(selector)
    there = catalogue.scenarios[name].variants_for(has_data=data is not None)
    is_there = variant is None or variant == data or (variant.partition(":")[0] or None) in there
    if there and is_there:
        return
    if data is None:
        raise UsageError(f"the scenario {selector} runs on your own file. Add --data FILE.")
    raise UsageError(f"with --data, {name} has only the variant {there[0]}. Leave out one of them.")


def _check_selector(selector: str, catalogue: Catalogue, data: str | None) -> None:
    name, variant = split_selector(selector)
    scenario = catalogue.scenarios.get(name)
    if scenario is None:
        raise unknown("scenario", name, catalogue.scenarios)
    own = [each or "" for each in scenario.variants]
    file = data if scenario.data != "generated" or scenario.data_variant else None
    with_file = [":".join(filter(None, (each, file))) for each in own]
    if variant is not None and variant not in own + with_file:
        raise unknown("variant", variant, filter(None, own), f"the scenario {name}")
