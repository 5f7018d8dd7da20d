"""What a missing module, name or argument means, from who asked for it and who should have it.

Met by one library in another, it is version skew. Met by the user's code, it is a changed API.
Within one library, or within the user's own code, it says nothing about versions.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reprogate.causes.libraries import GONE_FROM_PYTHON, KNOWN, SELDOM_SCRIPTS, home_of
from reprogate.causes.tracebacks import PYTHON, TracebackFrame, library_of

# The names of these three checks, as faults have them in `found_by`.
LIBRARY_ASKS, CODE_ASKS = "library-asks-for-absent-name", "code-asks-for-absent-name"
NOT_INSTALLED = "module-not-installed"
MODULE, NAME, ATTRIBUTE, ARGUMENT = "module", "name", "attribute", "argument"

_CALLED = r"(?:(?P<owner>\w{1,80})(?:\.[\w<>]{1,80})?)?\(\) "
_WORDINGS = [
    (kind, re.compile(pattern, re.IGNORECASE))
    for kind, pattern in (
        (MODULE, r"No module named '?(?P<name>\w[\w.]*)"),
        (
            NAME,
            r"cannot import name '?(?P<name>\w+)'?"
            r"(?: from '(?P<module>[\w.]+)'(?: \((?P<file>[^)]+))?| *$)",
        ),
        (NAME, r"(?<!initialized )module '?(?P<module>[\w.]+)'? has no attribute '?(?P<name>\w+)"),
        (NAME, r"`(?P<module>np)\.(?P<name>\w+)` was removed in the NumPy"),
        (NAME, r"'(?P<owner>module)' object has no attribute '(?P<name>\w+)"),
        (ATTRIBUTE, r"'(?P<owner>[\w.]{1,99})' (?:object )?has no attribute '?(?P<name>\w+)"),
        (ATTRIBUTE, r": (?P<owner>\w{1,80}) has no attribute '?(?P<name>\w+)"),
        (ARGUMENT, rf"\b{_CALLED}got an unexpected keyword argument '(?P<name>\w+)"),
        (ARGUMENT, rf"\b{_CALLED}missing \d+ required [\w-]+ arguments?: '(?P<name>\w+)"),
        (ARGUMENT, rf"\b{_CALLED}got multiple values for (?:keyword )?argument '(?P<name>\w+)"),
        (ARGUMENT, rf"\b{_CALLED}takes .{{1,40}} arguments? (?:but |\()\d+(?P<name>)"),
    )
]
_LOOKUPS = ("__getattr__", "__getattribute__", "_get_module", "_getattr_migration")
_FORWARDS = re.compile(r"\(.*\*\*?\w*(?:args|kw)|getattr\(")
_WRAPPERS = re.compile(r"(?i)wrap|inner|decorat|_call_impl")
# A missing attribute of one of these is about a value, and not about a release.
_VALUES = re.compile(
    r"[a-z_]+|NoneType|Namespace|(?:Ordered|Default)Dict|\w*Path|numpy\..*|\w*Tensor|DataFrame"
    r"|Series|\w*Output\w*|\w*DataParallel|BatchEncoding|Dataset(?:Dict)?|DataLoader|Subset"
)


@dataclass(frozen=True)
class Missing:
    """A missing thing. ``home`` and ``asker`` are top-level modules, where they are known."""

    kind: str
    name: str
    owner: str  # the module, class or function in which it was looked for
    home: str | None
    asker: str | None
    user_asks: bool
    is_users: bool = False  # its owner is the user's own
    crosses: bool = False  # the asker was itself just called by another library

    @property
    def check(self) -> str | None:
        if self.kind == MODULE and self.home is None:
            return NOT_INSTALLED
        if self.is_users or (self.asker and self.asker == self.home):
            return None
        if self.kind == ATTRIBUTE and _VALUES.fullmatch(self.owner):
            return None
        if self.asker:
            return LIBRARY_ASKS if self.home or self.crosses or self.kind == NAME else None
        # An object of an unknown class is as often the user's own, and of the wrong kind.
        # So is an unknown function that gets too many arguments, or a module that goes unnamed.
        vague = self.kind == ATTRIBUTE or not self.name or self.owner == "module"
        return CODE_ASKS if self.user_asks and (self.home or not vague) else None


def find_missing(
    error: str, calls: Sequence[TracebackFrame], homes: Mapping[str, str | None] | None = None
) -> Missing | None:
    """Read an error. ``homes`` has the library of each name in it, as seen in the live process."""
    for kind, wording in _WORDINGS:
        if found := wording.search(error):
            return _missing(kind, found.groupdict() | {"error": error}, calls, homes or {})
    return None


def shadows(call: TracebackFrame) -> bool:
    """Say whether a frame's file is the user's, and has the name of a well-known library."""
    return (
        call.library is None
        and re.split(r"[/\\]", call.file)[-1].removesuffix(".py") in SELDOM_SCRIPTS
    )


def _missing(
    kind: str,
    parts: Mapping[str, str],
    calls: Sequence[TracebackFrame],
    homes: Mapping[str, str | None],
) -> Missing:
    name = parts["name"].rstrip(".")
    module = name.rpartition(".")[0] if kind == MODULE else parts.get("module") or ""
    module = "numpy" if module == "np" else module
    owner, (asking, passed_through) = module or parts.get("owner") or "", _asking_call(kind, calls)
    if kind == NAME and not module and asking:  # Python 3.6 does not name the module
        imported = re.match(r"from ([\w.]+) import", asking.source)
        module = owner = imported[1] if imported else ""
    key = owner.partition(".")[0] if module else owner.rpartition(".")[2]
    home: str | None
    if kind == MODULE and (not module or name == "google.protobuf"):
        home = PYTHON if name in GONE_FROM_PYTHON else None
    elif key in homes:
        home = homes[key]
    elif module:
        standard = PYTHON if key in getattr(sys, "stdlib_module_names", ()) else None
        file = parts.get("file") or ""
        home = key if key in KNOWN else library_of(file) or standard
        is_elsewhere = (kind == NAME and not file) or (asking and asking.library)
        home = home or (key if is_elsewhere else None)
    else:
        home = home_of(key) or passed_through
    is_users = home is None and (key in homes or bool(module))
    is_users = is_users or any(map(shadows, calls))
    asker = asking.library if asking else None
    if kind == MODULE and is_users:  # a missing part of the user's own package
        return Missing(NAME, name, owner, None, asker, asker is None, True)
    # A class, unlike its instances, is asked for an attribute by name, as a module is.
    kind = NAME if "type object '" in parts["error"] and not _VALUES.fullmatch(owner) else kind
    user_asks = asker is None and (bool(asking) or (kind == NAME and not module))
    crosses = bool({call.library for call in calls[-2:]} - {asker, None, PYTHON, "torch"})
    return Missing(kind, name, owner, home, asker, user_asks, is_users, crosses)


def _asking_call(
    kind: str, calls: Sequence[TracebackFrame]
) -> tuple[TracebackFrame | None, str | None]:
    """Return the frame that wanted the missing thing, and any library that only passed it on."""
    passed_through = None
    for call in reversed(calls):
        forwards = _FORWARDS.search(call.source) or _WRAPPERS.search(call.function)
        passes_on = call.function.endswith(_LOOKUPS) or (kind == ARGUMENT and forwards)
        if call.library != PYTHON and not (call.library and passes_on):
            return call, passed_through
        if call.library != PYTHON and not call.function.endswith("_call_impl"):
            is_torch_module = call.library == "torch" and call.file.endswith("module.py")
            passed_through = passed_through or (None if is_torch_module else call.library)
    return None, passed_through
