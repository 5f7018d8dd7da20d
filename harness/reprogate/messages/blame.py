"""Naming the fault behind a failure's message."""

import re
from collections.abc import Mapping, Sequence

from reprogate.api.fault import Fault


def blame(
    message: str, declared: Sequence[str], suspect: str | None, faults: Mapping[str, Fault]
) -> str | None:
    """Return the fault whose patterns match the message, else the one the scenario expects."""
    expected = [faults[name] for name in (suspect, *declared) if name and name in faults]
    candidates = [(fault, [*fault.signatures, *fault.hints, *fault.shows_as]) for fault in expected]
    candidates += [(fault, list(fault.signatures)) for fault in faults.values()]
    # A hint is enough where the scenario suggests nothing better, or where the cell was killed.
    if not expected or message.startswith("killed by"):
        candidates += [(fault, list(fault.hints)) for fault in faults.values()]
    for fault, patterns in candidates:
        if any(re.search(pattern, message) for pattern in patterns):
            return fault.id
    return expected[0].id if expected else None
