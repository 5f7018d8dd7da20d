"""Checking what each installed package declares that it requires."""

from __future__ import annotations

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from reprogate.api.checks import Survey
from reprogate.api.findings import Finding
from reprogate.causes.libraries import STACK, distribution
from reprogate.causes.missing_names import ABSENT, SKEW
from reprogate.doctor import fixes
from reprogate.envs.site_packages import declared_requirements, in_force, unmet

# The check of libraries knows whether these are needed, and a system's own copy will do.
_NATIVE = re.compile(r"nvidia-.*|cuda-.*|(?:pytorch-)?triton.*")
# Other builds of one package, under other names.
_BUILD = re.compile(r"-(?:training|gpu|cpu|directml|openvino|headless|binary|nightly|wheel)\b")


def requirements(survey: Survey) -> Iterator[Finding | str]:
    """Report unmet requirements: errors in the ML stack, and warnings in any other package."""
    if survey.python is None:
        return
    declared, python = declared_requirements(survey.paths), survey.packages["python"]
    present = {*survey.packages, *(_BUILD.sub("", name) for name in survey.packages)}
    stack = {"torch", "onnxruntime", *map(distribution, STACK)}
    needs = {name: list(in_force(each, python)) for name, each in declared.items()}
    found = 0
    for name, own in needs.items():
        wrong = {need.name: have for need, have in unmet(declared[name], survey.packages, python)}
        for need in own:
            other = str(canonicalize_name(need.name))
            if _NATIVE.fullmatch(other) or (other in present and other not in wrong):
                continue
            # One release must satisfy everybody, or the fix only moves the problem.
            wishes = (
                n for each in needs.values() for n in each if canonicalize_name(n.name) == other
            )
            pins = dict.fromkeys(
                f"{other}{n.specifier}" for n in (need, *wishes) if n is need or n.specifier
            )
            state = f"{wrong[other]} is installed" if other in wrong else "it is not installed"
            found += 1
            yield Finding(
                SKEW if other in wrong else ABSENT,
                f"{name} {survey.packages.get(name, '')} requires {other}{need.specifier}, "
                f"and {state}",
                fixes.pip(survey, "install", *pins),
                other,
                "error" if _BUILD.sub("", name) in stack else "warning",
            )
    if declared and not found:
        yield "every declared requirement is met"
