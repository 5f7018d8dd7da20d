"""Findings from a traceback's frames: which package lacked a name, and which one wanted it."""

import functools
import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reprogate.api.findings import Finding
from reprogate.causes import libraries
from reprogate.causes.crash import Crash
from reprogate.causes.missing_names import (
    ARGUMENT,
    CODE_ASKS,
    LIBRARY_ASKS,
    MODULE,
    NAME,
    NOT_INSTALLED,
    Missing,
    find_missing,
)
from reprogate.causes.tracebacks import PYTHON, Traceback, library_of
from reprogate.project.plugins import Catalogue
from reprogate.runtime.redaction import redact
from reprogate.text import one_line

_DEPRECATION = re.compile(r"(?i)deprecat|will be removed|renamed")
# Names that libraries import from each other, and that scripts seldom do.
_INTERNAL = re.compile(
    r"[._]utils\b|(?:^|\.)_|\.models\.|\.modeling_|^(?:torch|huggingface_hub|accelerate|scipy)\b"
    r"|^(?:typing_extensions|packaging|jinja2|markupsafe|werkzeug|pydantic|click|urllib3|peft)\b"
)


@dataclass(frozen=True)
class Rename:
    """An entry of ``renames.toml``: well-known names that a library has removed or added."""

    package: str
    names: Sequence[str]
    advice: str
    source: str
    owner: str = ".*"
    removed: str | None = None
    added: str | None = None
    between_libraries: bool = False

    def describe(self) -> str:
        if self.removed:
            return f"It works before {self.package} {self.removed}."
        return f"It works from {self.package} {self.added} on."

    def pin(self) -> str:
        return f"{self.package}<{self.removed}" if self.removed else f"{self.package}>={self.added}"


@functools.cache
def all_renames() -> list[Rename]:
    tables = tomllib.loads(Path(__file__).with_name("renames.toml").read_text(encoding="utf-8"))
    return [Rename(package, **each) for package, entries in tables.items() for each in entries]


def explain_missing(crash: Crash, catalogue: Catalogue, lines: Sequence[str]) -> Finding | None:
    """Explain the last error, or one that it wraps. ``lines`` of the log may have warned of it."""
    found = []
    for traceback in crash.chain:
        if finding := _explain(traceback, crash, catalogue, lines):
            found.append((traceback, finding))
    if not found:
        return None
    last, finding = found[-1]
    # A wrapper repeats the message, and the first error has the frames that tell who asked.
    for traceback, earlier in found:
        if traceback.calls and earlier.facts.get("name") == finding.facts.get("name"):
            finding = earlier
            break
    if last is not crash.chain[-1] and "import" not in crash.chain[-1].error.lower():
        finding.confidence = "possible"  # the program handled it
    return finding


def _explain(
    traceback: Traceback, crash: Crash, catalogue: Catalogue, lines: Sequence[str]
) -> Finding | None:
    homes = {name: library_of(file) for name, file in crash.homes.items()}
    missing = find_missing(traceback.error, traceback.calls, homes)
    if missing is None:
        return None
    rename = _find_rename(missing)
    check = _classify(missing, rename)
    fault = catalogue.fault_found_by(check) if check else None
    if not (check and fault):
        return None
    facts = _facts(missing, rename, check, crash)
    cause, fix = _wording(check, missing, rename, facts)
    if warning := _warning(missing.name, lines):
        cause += f" An earlier warning says: {one_line(redact(warning))}"
    if check == NOT_INSTALLED:
        is_certain = bool(missing.asker) or missing.name.partition(".")[0] in libraries.KNOWN
    else:
        asks_for_module = missing.user_asks and missing.kind == MODULE
        is_certain = bool(missing.home and (missing.asker or asks_for_module))
    steps = list(catalogue.faults[fault].next)
    if rename or (check == NOT_INSTALLED and is_certain):
        pin = rename.pin() if rename else str(facts["package"])
        steps.insert(0, shlex.join(["pip", "install", pin]))
    error = one_line(redact(traceback.error), 600)
    return Finding(
        fault=fault,
        message=error,
        fix=fix,
        check=check,
        confidence="likely" if rename or warning or is_certain else "possible",
        evidence=[error],
        lines=[traceback.at + 1] if traceback.at >= 0 else [],
        facts=facts,
        cause=cause,
        next=steps,
    )


def _find_rename(missing: Missing) -> Rename | None:
    for rename in all_renames():
        if missing.name in rename.names and re.fullmatch(rename.owner, missing.owner):
            # An entry that names no owner needs the library, or its name could be anybody's.
            at_home = missing.home and libraries.distribution(missing.home) == rename.package
            if at_home or rename.owner != ".*":
                return rename
    return None


def _classify(missing: Missing, rename: Rename | None) -> str | None:
    if rename:
        # A library that calls the user's own method in a new way has changed its API.
        if missing.is_users or missing.user_asks:
            return CODE_ASKS
        by_library = missing.asker and missing.asker != missing.home
        return LIBRARY_ASKS if by_library or rename.between_libraries else CODE_ASKS
    unseen_asker = not (missing.asker or missing.user_asks)
    if unseen_asker and missing.kind == NAME and missing.home not in (None, PYTHON):
        return LIBRARY_ASKS if _INTERNAL.search(f"{missing.owner}.{missing.name}") else CODE_ASKS
    if missing.home == PYTHON and missing.kind == NAME and missing.user_asks:
        return None  # it is more often a slip than another release
    return missing.check


def _facts(
    missing: Missing, rename: Rename | None, check: str, crash: Crash
) -> dict[str, str | int]:
    home = missing.name if check == NOT_INSTALLED else missing.home
    package = rename.package if rename else home and crash.distribution(home)
    caller = missing.asker and crash.distribution(missing.asker)
    if caller == package:
        caller = None
    facts = {
        "package": package,
        "version": crash.versions.get(package or ""),
        "name": missing.name,
        "caller": caller,
        "caller_version": crash.versions.get(caller or ""),
        "requirement": rename and rename.pin(),
    }
    return {name: value for name, value in facts.items() if value}


def _wording(
    check: str, missing: Missing, rename: Rename | None, facts: Mapping[str, object]
) -> tuple[str, str]:
    """Return the cause and the fix."""
    package = facts.get("package", "the package that defines it")
    unknown_asker = "Another library" if check == LIBRARY_ASKS else "The code"
    asker = f"{facts.get('caller', unknown_asker)} {facts.get('caller_version', '')}".strip()
    if check == NOT_INSTALLED:
        cause = f"{asker} imports {missing.name}, which is not installed for this interpreter."
        if missing.name.partition(".")[0] in libraries.KNOWN:
            return cause, f"Install {package}."
        own = "" if missing.asker else " If it is a module of your own, put its folder on the path."
        return cause, f"Install the package that holds it.{own}"
    thing = missing.name or "the number of arguments"
    if missing.name and missing.kind == ARGUMENT:
        thing = f"the argument {missing.name}"
    if missing.owner and missing.kind != MODULE:
        thing += f" of {missing.owner}"
    installed = f"{package} {facts.get('version', '')}".strip()
    cause = f"{asker} was written for another release than {installed}: they differ on {thing}."
    other = f"move {facts.get('caller', 'that library')} to a release made for this one"
    if rename and check == CODE_ASKS:
        return f"{cause} {rename.describe()}", f"{rename.advice} Or install '{rename.pin()}'."
    if rename:
        return f"{cause} {rename.describe()}", f"Install '{rename.pin()}', or {other}."
    if check == CODE_ASKS:
        return cause, (
            f"Check the spelling, and then what replaces it in this release of {package}. "
            "Or install the release that the code was written for."
        )
    return cause, f"Install the release of {package} that it was written for, or {other}."


def _warning(name: str, lines: Iterable[str]) -> str | None:
    word = re.compile(rf"(?<![\w/]){re.escape(name)}\b")
    for line in lines if name else ():
        if "arning" in line and _DEPRECATION.search(line) and word.search(line):
            return line.rpartition("Warning: ")[2]
    return None
