"""The signature of a failure in the user's code, which goes into a file that they commit."""

import hashlib
import re

from reprogate.causes.signature import signature
from reprogate.output.privacy.door import Door
from reprogate.output.privacy.private_rows import PrivateRows, is_public
from reprogate.output.privacy.quotations import DATA

_OWN_WORDING = ("wrong result", "signal", "timeout")
_SEALED = re.compile(r"[^:]+: (?:\w+ )?\[[0-9a-f]{12}\]")
_CHECKSUM = re.compile(r" \[([0-9a-f]{4})\]$")
_START = re.compile(r"[^:]+: (?:(?:[\w<>]+\.)*([A-Z][A-Za-z]*(?:Error|Exception))\b)?")


def public_signature(opened: str, door: Door) -> str:
    """Hide a signature's private words. A checksum then still tells it from others."""
    hidden = door.hide(opened)
    return opened if hidden == opened else f"{hidden} [{checksum(opened)}]"


def private_signature(
    kind: str, message: str, rows: PrivateRows, code: str = ""
) -> tuple[str, str | None]:
    """Give a signature that holds nothing of the rows, and the checksum of its open form.

    It stays readable only if it is made of plain words, and is otherwise sealed. A large file
    hides most words of any message, so the failing line's ``code`` helps to tell failures apart.
    """
    opened = signature(kind, rows.quotations.hide(message))
    hidden = signature(kind, rows.hide(message, code))
    is_own = kind in _OWN_WORDING and "refused valid data" not in message
    if opened == hidden and is_public(opened) and (is_own or not rows.shares_a_phrase(opened)):
        return opened, None
    return _sealed(opened, f"{hidden} {code}"), checksum(opened)


def fit_to_show(stored: str) -> str:
    """Seal a baseline's signature, unless it is plain: an earlier release may have stored a row."""
    return stored if is_public(stored) or _SEALED.fullmatch(stored) else _sealed(stored, "")


def is_same(stored: str, now: str, open_checksum: str | None) -> bool:
    """Compare with a baseline's signature, which may be the open form of a sealed one."""
    checksums = [_CHECKSUM.search(each) for each in (stored, now)]
    if any(checksums):  # which words are public may have changed, with the code
        then, since = (
            c[1] if c else checksum(s) for c, s in zip(checksums, (stored, now), strict=True)
        )
        return then == since and stored.partition(":")[0] == now.partition(":")[0]
    is_open = not _SEALED.fullmatch(stored) and _start(stored) == now.partition("[")[0]
    return stored == now or (is_open and checksum(stored) == open_checksum)


def _sealed(opened: str, digested: str) -> str:
    return f"{_start(opened)}[{_digest(digested)[:12] if digested else DATA}]"


def _start(opened: str) -> str:
    """Give a signature's kind, and the exception's type if it has one."""
    start = _START.match(opened)
    return f"{opened.partition(':')[0]}: " + (f"{start[1]} " if start and start[1] else "")


def checksum(text: str) -> str:
    """Digest a text that may quote a row: so briefly that no search could recover the row."""
    return _digest(text)[:4]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
