"""Which packages to suspect, and which of their releases to try."""

import itertools
import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from reprogate.api.checks import Survey
from reprogate.causes.engine import Explanation
from reprogate.causes.libraries import KNOWN
from reprogate.envs.installer import Installer
from reprogate.envs.releases import nearest_release, parse_version
from reprogate.envs.site_packages import declared_requirements
from reprogate.project.plugins import Catalogue

# Each release of these is gigabytes, and any mistake in a model ends in one of them.
_ONLY_IF_NAMED = ("torch", "tensorflow", "jax", "jaxlib")


def suspects(explanation: Explanation, catalogue: Catalogue) -> dict[str, str]:
    """Give the packages to try, likeliest first, each with the bound that is known to help."""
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


def may_install(package: str, held: Survey) -> bool:
    """Say whether a missing name is surely a package's: anyone can publish one called ``utils``."""
    needs = (need for each in declared_requirements(held.paths).values() for need in each)
    declared = {canonicalize_name(re.split(r"[^\w.-]", need)[0]) for need in needs}
    return package in declared or package in KNOWN.values()


def best_guess(uv: Installer, package: str, bound: str, installed: str | None) -> Version | None:
    """Give the release within ``bound`` that is nearest the installed one, or else the newest."""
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
