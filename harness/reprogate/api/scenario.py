"""Declaring a scenario."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reprogate.api.cell import Cell
from reprogate.api.names import check_list, check_name
from reprogate.api.tasks import PLAIN, TASKS, make_task
from reprogate.api.tasks.base import Task
from reprogate.api.trial import DataUse

_LISTS = ("faults", "variants", "requires", "preload", "on_request", "tasks")


@dataclass(frozen=True)
class Scenario:
    """A function that provokes one fault and judges what happened. Made by :func:`scenario`."""

    id: str
    function: Callable[[Cell], str | None]
    description: str
    faults: Sequence[str]
    variants: Sequence[str | None]
    needs: Mapping[str | None, Sequence[str]]
    target: bool
    data: DataUse
    requires: Sequence[str]
    install: str
    preload: Sequence[str]
    standalone: Mapping[str | None, Path]
    environments: Mapping[str, Sequence[str]]
    on_request: Sequence[str]
    tokenizer: bool
    data_variant: str | None
    tasks: Sequence[str]  # empty if it does not depend on rows
    pairs: bool
    model: bool
    as_is: bool

    def accepts(self, task: Task) -> bool:
        return task.name in self.tasks and (task.pairs or not self.pairs)

    @property
    def first_task(self) -> Task:
        """The task on which it runs where neither the data nor the target chooses one."""
        return make_task(self.tasks[0], self.pairs) if self.tasks else PLAIN

    def variants_for(self, has_data: bool) -> list[str | None]:
        """List the variants that exist with ``--data``, or without it."""
        if self.data_variant:
            return [each for each in self.variants if (each == self.data_variant) == has_data]
        return list(self.variants) if has_data or self.data != "whole" else []

    def data_for(self, variant: str | None) -> DataUse:
        return "whole" if variant and variant == self.data_variant else self.data


def scenario(
    id: str,
    *,
    faults: Sequence[str] = (),
    variants: Sequence[str | None] = (None,),
    needs: Sequence[str] | Mapping[str, Sequence[str]] = (),
    target: bool = True,
    data: DataUse = "sample",
    requires: Sequence[str] = (),
    install: str = "",
    preload: Sequence[str] = (),
    standalone: Mapping[str | None, Path] | None = None,
    environments: Mapping[str, Sequence[str]] | None = None,
    on_request: Sequence[str] = (),
    tokenizer: bool = False,
    data_variant: str | None = None,
    tasks: Sequence[str] | None = None,
    pairs: bool = False,
    model: bool = False,
    as_is: bool = False,
) -> Callable[[Callable[[Cell], str | None]], Scenario]:
    """Declare a scenario. It passes by returning ``None``, or a line on what it saw.

    :param faults: ids of the faults that it can provoke, the likeliest first.
    :param variants: one cell each; ``None`` is a cell with no variant in its id.
    :param needs: features that a target must have, for every variant or by variant.
    :param target: false for a scenario that judges only the environment.
    :param data: what ``Cell.trial`` gives under ``--data``: a sample of the file, the whole file
        (the scenario then exists only with ``--data``), or generated rows all the same.
    :param requires: modules without which its cells skip, saying ``install``.
    :param preload: modules to import once and share by fork.
    :param standalone: scripts that show the fault without reprogate, by variant or by target.
    :param environments: ready environments for ``repro`` and ``bisect``, each a name and its
        requirements, of which ``python==3.11`` picks the Python. The first shows the fault.
    :param on_request: variants that run only where this scenario is named, or in the baseline.
    :param tokenizer: true to be given the user's ``--tokenizer`` file, as ``Cell.tokenizer``.
    :param data_variant: a variant that gets the whole ``--data`` file, and then replaces the rest.
    :param tasks: the tasks to which it applies. The default is ``single-label``.
    :param pairs: true if it applies only to rows with a second text.
    :param model: true if it probes an exported model, ``Cell.model``, and no training code.
    :param as_is: true if it also applies to a command as it is, whose own file then gets the
        poison or the renamed class. There it runs in reprogate's own process, and may use only
        ``trial`` and ``judge``.
    """
    fields: dict[str, Any] = dict(locals())  # each argument is a field of Scenario
    check_name("scenario", id)
    for name in _LISTS:
        check_list(name, fields[name])
        fields[name] = tuple(fields[name] or ())
    check_list("needs", needs)
    for name, requirements in (environments or {}).items():
        check_name("environment", name)
        check_list(name, requirements)
    has_others = data_variant is None or {data_variant} < set(variants)
    if not (has_others and set(on_request) <= set(variants)):
        raise ValueError(f"scenario {id!r}: on_request and data_variant take some variants")
    if not variants or len(set(variants)) != len(variants):
        raise ValueError(f"scenario {id!r} needs at least one variant, and each only once")
    for variant in variants:
        if variant is not None:
            check_name("variant", variant)
    if isinstance(needs, Mapping) and not set(needs) <= set(variants):
        raise ValueError(f"scenario {id!r} has needs for a variant that it does not declare")
    if not set(tasks or ()) <= set(TASKS):
        raise ValueError(f"scenario {id!r}: tasks are some of {', '.join(TASKS)}")
    if data not in ("sample", "whole", "generated"):
        raise ValueError(f"scenario {id!r}: data is 'sample', 'whole' or 'generated'")

    if not isinstance(needs, Mapping):
        needs = {variant or "": needs for variant in variants}
    fields["needs"] = {variant: tuple(needs.get(variant or "", ())) for variant in variants}
    fields["standalone"] = dict(standalone or {})
    fields["environments"] = {name: tuple(each) for name, each in (environments or {}).items()}
    if not target and data != "whole":
        fields["data"] = "generated"
    if target and not (model or tasks):
        fields["tasks"] = (PLAIN.name,)

    def declare(function: Callable[[Cell], str | None]) -> Scenario:
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            raise TypeError(f"scenario {id!r} must take one argument, the cell") from None
        description = (inspect.getdoc(function) or "").partition("\n")[0]
        return Scenario(function=function, description=description, **fields)

    return declare
