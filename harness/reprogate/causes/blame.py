"""Naming the fault behind a failure's message, where the message shows one."""

import re
from collections.abc import Iterable, Mapping, Sequence

from reprogate.api.fault import Fault


def blame(message: str, faults: Mapping[str, Fault], with_hints: bool = True) -> str | None:
    """Return the first fault with a signature in the message or, failing that, with a hint."""
    sure = _first_match(message, ((fault, fault.signatures) for fault in faults.values()))
    if sure or not with_hints:
        return sure
    return _first_match(message, ((fault, fault.hints) for fault in faults.values()))


def blame_provoked(message: str, provoked: Sequence[Fault]) -> str | None:
    """Return the first of a scenario's own faults that the message fits, however vaguely."""
    return _first_match(message, ((fault, _patterns(fault)) for fault in provoked))


def has_patterns(fault: Fault) -> bool:
    return bool(_patterns(fault))


def _patterns(fault: Fault) -> list[str]:
    return [*fault.signatures, *fault.hints, *fault.shows_as]


def _first_match(message: str, candidates: Iterable[tuple[Fault, Sequence[str]]]) -> str | None:
    for fault, patterns in candidates:
        if any(re.search(pattern, message) for pattern in patterns):
            return fault.id
    return None
