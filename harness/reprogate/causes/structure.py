"""Diagnoses from a traceback's structure: which package lacked a name, and which one wanted it."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from reprogate.api.fault import Fault
from reprogate.api.findings import Finding, Where
from reprogate.causes import libraries
from reprogate.causes.missing_names import (
    ABSENT,
    ARGUMENT,
    CHANGED,
    MODULE,
    NAME,
    SKEW,
    Missing,
    find_missing,
)
from reprogate.causes.renames import Rename, find_rename
from reprogate.causes.report import Facts, Failure
from reprogate.causes.tracebacks import PYTHON, Traceback
from reprogate.runtime.redaction import redact
from reprogate.text import one_line

_DEPRECATION = re.compile(r"(?i)deprecat|will be removed|renamed")
# Names that libraries import from each other, and that scripts seldom do.
_INTERNAL = re.compile(
    r"[._]utils\b|(?:^|\.)_|\.models\.|\.modeling_|^(?:torch|huggingface_hub|accelerate|scipy)\b"
    r"|^(?:typing_extensions|packaging|jinja2|markupsafe|werkzeug|pydantic|click|urllib3|peft)\b"
)


@dataclass(frozen=True)
class Setting:
    """What is known of the process that failed. A log alone gives at most the versions."""

    versions: Mapping[str, str] = field(default_factory=dict)
    distribution: Callable[[str], str] = libraries.distribution
    homes: Mapping[str, str | None] = field(default_factory=dict)

    def spell(self, package: str) -> str:
        return f"{package} {self.versions.get(package, '')}".strip()


def describe_failure(traceback: Traceback, setting: Setting) -> Failure:
    own = next((call for call in reversed(traceback.calls) if call.library is None), None)
    inner = [call.library for call in reversed(traceback.calls) if call.library != PYTHON]
    chain = [*dict.fromkeys(name and setting.distribution(name) for name in inner), None, None]
    placed = own is not None and own.line is not None
    return Failure(
        error=one_line(redact(traceback.error), 600),
        where=Where(file=redact(own.file), line=own.line or 0) if own and placed else None,
        source_line=one_line(redact(own.source)) if own else "",
        raised_in=chain[0],
        called_from=chain[0] and chain[1],
    )


def explain(
    traceback: Traceback, setting: Setting, faults: Mapping[str, Fault], earlier: Sequence[str] = ()
) -> Finding | None:
    """Diagnose a missing module, name or argument. ``earlier`` lines may have warned of it."""
    missing = find_missing(traceback.error, traceback.calls, setting.homes)
    if missing is None:
        return None
    rename = find_rename(missing)
    fault = _fault(missing, rename)
    if fault is None or fault not in faults:
        return None
    facts = _facts(missing, rename, fault, setting)
    warning = _warning(missing.name, earlier)
    cause, fix = _wording(fault, missing, rename, facts, setting)
    certain = missing.home and (missing.asker or (missing.user_asks and missing.kind == MODULE))
    if fault == ABSENT:
        certain = missing.asker or missing.name.partition(".")[0] in libraries.KNOWN
    pin = rename.pin() if rename else facts["package"] if fault == ABSENT and certain else None
    return Finding(
        fault=fault,
        message="",
        confidence="likely" if rename or warning or certain else "possible",
        evidence=[one_line(redact(traceback.error), 600)],
        lines=[traceback.at + 1],
        facts=facts,
        cause=cause + (f" An earlier warning says: {one_line(redact(warning))}" if warning else ""),
        fix=fix,
        next=[*([shlex.join(["pip", "install", str(pin)])] if pin else []), *faults[fault].next],
    )


def _fault(missing: Missing, rename: Rename | None) -> str | None:
    if rename:
        by_library = missing.asker and missing.asker != missing.home
        # A library that calls the user's own method in a new way has changed its API.
        if missing.is_users or missing.user_asks:
            return CHANGED
        return SKEW if by_library or rename.between_libraries else CHANGED
    unseen_asker = not (missing.asker or missing.user_asks)
    if unseen_asker and missing.kind == NAME and missing.home not in (None, PYTHON):
        return SKEW if _INTERNAL.search(f"{missing.owner}.{missing.name}") else CHANGED
    # What the user's code misses in Python itself is more often a slip than another release.
    return (
        None
        if missing.home == PYTHON and missing.kind == NAME and missing.user_asks
        else missing.fault
    )


def _facts(missing: Missing, rename: Rename | None, fault: str, setting: Setting) -> Facts:
    home = missing.name if fault == ABSENT else missing.home
    package = rename.package if rename else home and setting.distribution(home)
    caller = missing.asker and setting.distribution(missing.asker)
    caller = None if caller == package else caller
    facts = {
        "package": package,
        "version": setting.versions.get(package or ""),
        "name": missing.name,
        "caller": caller,
        "caller_version": setting.versions.get(caller or ""),
        "requirement": rename and rename.pin(),
    }
    return {name: value for name, value in facts.items() if value}


def _wording(
    fault: str, missing: Missing, rename: Rename | None, facts: Facts, setting: Setting
) -> tuple[str, str]:
    caller = setting.spell(str(facts["caller"])) if "caller" in facts else None
    package = str(facts.get("package", "the package that defines it"))
    asker = caller or ("Another library" if fault == SKEW else "The code")
    if fault == ABSENT:
        own = "" if missing.asker else " If it is a module of your own, put its folder on the path."
        install = (
            f"Install {package}" if missing.name.partition(".")[0] in libraries.KNOWN else None
        )
        return (
            f"{asker} imports {missing.name}, which is not installed for this interpreter.",
            f"{install}." if install else f"Install the package that holds it.{own}",
        )
    thing = f"the argument {missing.name}" if missing.kind == ARGUMENT else missing.name
    thing = thing if missing.name else "the number of arguments"
    place = f" of {missing.owner}" if missing.owner and missing.kind != MODULE else ""
    cause = f"{asker} was written for another release than {setting.spell(package)}"
    cause += f": they differ on {thing}{place}."
    if rename and fault == CHANGED:
        return f"{cause} {rename.describe()}", f"{rename.advice} Or install '{rename.pin()}'."
    if fault == CHANGED:
        return cause, (
            f"Check the spelling, and then what replaces it in this release of {package}. "
            "Or install the release that the code was written for."
        )
    other = f"move {facts.get('caller', 'that library')} to a release made for this one"
    if rename:
        return f"{cause} {rename.describe()}", f"Install '{rename.pin()}', or {other}."
    return cause, f"Install the release of {package} that it was written for, or {other}."


def _warning(name: str, lines: Iterable[str]) -> str | None:
    word = re.compile(rf"(?<![\w/]){re.escape(name)}\b")
    warned = (line for line in lines if "arning" in line and _DEPRECATION.search(line))
    found = next((line for line in warned if name and word.search(line)), None)
    return found and found.rpartition("Warning: ")[2]
