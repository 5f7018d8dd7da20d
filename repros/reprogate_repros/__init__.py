"""The built-in plugin: faults, scenarios, the checks of ``doctor`` and the reference targets.

It uses only reprogate's public API. A new fault or scenario is a new file in its folder.
"""

from __future__ import annotations

import importlib
import pkgutil

from reprogate import Check, Fault, Scenario, Target
from reprogate_repros import checks, faults, scenarios
from reprogate_repros.targets import TARGETS


def reprogate_faults() -> list[Fault]:
    return faults.read_faults()


def reprogate_scenarios() -> list[Scenario]:
    modules = pkgutil.iter_modules(scenarios.__path__, f"{scenarios.__name__}.")
    return [
        item
        for module in modules
        for item in vars(importlib.import_module(module.name)).values()
        if isinstance(item, Scenario)
    ]


def reprogate_targets() -> list[Target]:
    return TARGETS


def reprogate_checks() -> list[Check]:
    return checks.checklist()
