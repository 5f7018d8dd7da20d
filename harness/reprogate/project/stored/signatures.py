"""The forms in which a failure's signature is stored, and whether two name the same failure.

readable   exception: ValueError: Input contains NaN
masked     exception: KeyError: <data> [a33e]       private words hidden, then a checksum
hashed     exception: ValueError [3fa9c1d2e4b5]     for a failure on the user's own rows
"""

import hashlib
import re

_HASHED = re.compile(r"[^:]+: (?:\w+ )?\[[0-9a-f]{12}\]")
_MASKED = re.compile(r".*<(?:data|secret)>.* \[([0-9a-f]{4})\]")
_EXCEPTION = re.compile(r"[^:]+: (?:[\w<>]+\.)*([A-Z][A-Za-z]*(?:Error|Exception))\b")


def masked(full: str, shown: str) -> str:
    """Return ``shown``, with a checksum of the ``full`` signature if it hides any of that."""
    return full if shown == full else f"{shown} [{checksum(full)}]"


def hashed(full: str, content: str) -> str:
    """Return the heading of a signature, and a digest of ``content``."""
    return f"{heading(full)} [{_digest(content)[:12]}]"


def heading(signature: str) -> str:
    """Return a signature's kind, and the exception's type if it has one."""
    kind = signature.partition(":")[0]
    exception = _EXCEPTION.match(signature)
    return f"{kind}: {exception[1]}" if exception else f"{kind}:"


def is_hashed(signature: str) -> bool:
    return bool(_HASHED.fullmatch(signature))


def is_masked(signature: str) -> bool:
    return bool(_MASKED.fullmatch(signature))


def checksum(full: str) -> str:
    """Return a digest of a full signature, so short that no search could recover a row."""
    return _digest(full)[:4]


def is_same(stored: str, now: str, full_checksum: str | None = None) -> bool:
    """Say whether two signatures name one failure. ``full_checksum`` belongs to a hashed ``now``.

    Which words are public changes with the code, so one failure may be stored in two forms.
    """
    if stored == now:
        return True
    if is_hashed(stored):
        return False
    if is_hashed(now):
        return heading(stored) == heading(now) and _checksum_in(stored) == full_checksum
    if is_masked(stored) or is_masked(now):
        same_kind = stored.partition(":")[0] == now.partition(":")[0]
        return same_kind and _checksum_in(stored) == _checksum_in(now)
    return False


def _checksum_in(signature: str) -> str:
    found = _MASKED.fullmatch(signature)
    return found[1] if found else checksum(signature)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
