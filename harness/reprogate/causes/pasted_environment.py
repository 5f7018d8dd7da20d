"""The reporter's environment, from a ``pip list``, a freeze or ``collect_env`` in their log."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from reprogate.causes.libraries import KNOWN

_NAME, _VERSION = r"(?P<name>[A-Za-z0-9][\w.-]{0,60})", r"(?P<version>\d[\w.+!-]{0,40})"
_PIN = re.compile(rf"(?:\[(?:pip3?|conda)\] |- )?{_NAME}=={_VERSION}(?:\s+#.*)?")
_COLUMNS = re.compile(rf"(?P<conda>\[conda\] )?{_NAME}\s+{_VERSION}(?:\s+\S+){{0,2}}")
_HEADER = re.compile(r"(?i)(?:# )?(?:Package|Name)\s+Version\b")
_STATED = re.compile(rf"(?i)(?:[-*] )?`?{_NAME}`? version(?: \(GPU\?\))?: {_VERSION}.*")
_CONDAS_NAMES = {"pytorch": "torch"}
_LONGEST = 200


@dataclass(kw_only=True)
class Environment:
    python: str | None = None
    packages: dict[str, str] = field(default_factory=dict)


def read_environment(lines: Iterable[str]) -> Environment | None:
    """Collect each package's version. Only names and numbers are kept, never a URL or an option."""
    found: dict[str, str] = {}
    table = ""
    for line in (each.strip() for each in lines if len(each) < _LONGEST):
        table = line if _HEADER.match(line) else table
        match = _PIN.fullmatch(line)
        loose = None if match else _COLUMNS.fullmatch(line) or _STATED.fullmatch(line)
        if not (each := match or loose):
            table = table if _HEADER.match(line) or not line.strip("- ") else ""
            continue
        name = str(canonicalize_name(each["name"]))
        name = _CONDAS_NAMES.get(name, name)
        # conda lists system libraries too, and prose has words before numbers.
        from_pip = match or (table and (not table.startswith("#") or line.endswith("pypi")))
        if from_pip or name == "python" or name in KNOWN.values():
            with contextlib.suppress(InvalidVersion):
                found.setdefault(name, str(Version(each["version"].rstrip("."))))
    python = found.pop("python", None)
    return Environment(python=python, packages=dict(sorted(found.items()))) if found else None


def as_requirements(environment: Environment) -> str:
    """Return a requirements file. A local label such as ``+cu121`` is on no usual index."""
    pins = [f"{name}=={Version(version).public}" for name, version in environment.packages.items()]
    python = [f"# Python {environment.python}"] if environment.python else []
    return "\n".join([*python, *pins, ""])
