"""Which packages to suspect, and which of their releases to try."""

import itertools
import re
from collections.abc import Callable, Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from reprogate.api.checks import Survey
from reprogate.causes.engine import Explanation
from reprogate.causes.libraries import KNOWN
from reprogate.commands.diagnose.report import Result
from reprogate.envs.installer import Installer
from reprogate.envs.releases import nearest_release, parse_version
from reprogate.envs.site_packages import declared_requirements
from reprogate.project.plugins import Catalogue

# Each release of these is gigabytes, and any mistake in a model ends in one of them.
_ONLY_IF_NAMED = ("torch", "tensorflow", "jax", "jaxlib")


def suspects(explanation: Explanation, catalogue: Catalogue) -> dict[str, str]:
    """Return the packages to try, likeliest first, each with the bound that is known to help."""
    likely = [each for each in explanation.findings if each.confidence == "likely"][:1]
    if any(
        catalogue.fault_of(each).about != "packages" and "package" not in each.facts
        for each in likely
    ):
        return {}
    found: dict[str, str] = {}
    for facts in (each.facts for each in likely or explanation.findings):
        bound = Requirement(str(facts["requirement"])).specifier if "requirement" in facts else ""
        found.setdefault(str(facts.get("package", "")), str(bound))
    named = [str(each.facts.get("caller", "")) for each in likely]
    failure = explanation.failure
    seen = (failure.raised_in, failure.called_from) if failure else ()
    for name in (*named, *(each for each in seen if each not in _ONLY_IF_NAMED)):
        found.setdefault(name or "", "")
    return {name: bound for name, bound in found.items() if name not in ("", "python")}


def may_install(package: str, survey: Survey) -> bool:
    """Say whether a missing name is surely a package's: anyone can publish one called ``utils``."""
    needs = (need for each in declared_requirements(survey.paths).values() for need in each)
    declared = {canonicalize_name(re.split(r"[^\w.-]", need)[0]) for need in needs}
    return package in declared or package in KNOWN.values()


def best_guess(uv: Installer, package: str, bound: str, installed: str | None) -> Version | None:
    """Return the release within ``bound`` that is nearest the installed one, or else the newest."""
    now = parse_version(installed or "")
    if now is None:
        return nearest_release(uv, package, bound, wheel=False)
    below = nearest_release(uv, package, f"{bound},<{now}")
    above = below or nearest_release(uv, package, f"{bound},>{now}", lowest=True)
    return below or (above and nearest_release(uv, package, f"{bound},=={_series(above)}.*"))


def older(uv: Installer, package: str, installed: Version) -> Iterator[Version]:
    """Yield the release before this one, and then the last of each earlier minor series."""
    found = nearest_release(uv, package, f"<{installed}")
    while found:
        yield found
        following = nearest_release(uv, package, f"<{_series(found)}")
        found = following if following and following < found else None  # an override may pin it


def newer(uv: Installer, package: str, installed: Version) -> list[Version]:
    """List the last release of this minor series and of each later one, nearest first."""
    found = itertools.takewhile(lambda each: each > installed, older(uv, package, Version("99999")))
    return list(found)[::-1]


def _series(version: Version) -> str:
    return f"{version.major}.{version.minor}"


def nearest_passing(result_of: Callable[[int], Result | None]) -> int | None:
    """Search candidates 0, 1, 2 and on, nearest first. Past the last, ``result_of`` is ``None``.

    It goes out in doubling strides, and looks closely where the present failure ends. Far enough
    out a release is too old in other ways, so those that pass may lie between two that fail.
    """
    last, last_fails_alike, index = -1, True, 0
    while True:
        result = result_of(index)
        if result == "passes" or (last_fails_alike and result != "same-failure"):
            found = _narrow(last, index, result == "passes", result_of)
            if found is not None or result is None:
                return found
        if result is None:
            return None
        last, last_fails_alike, index = index, result == "same-failure", 2 * index + 1


def _narrow(
    near: int, far: int, far_passes: bool, result_of: Callable[[int], Result | None]
) -> int | None:
    best = far if far_passes else None
    while far - near > 1:
        middle = (near + far) // 2
        result = result_of(middle)
        if result == "passes":
            best = far = middle
        elif result == "same-failure" or best is not None:
            near = middle
        else:
            far = middle
    return best
