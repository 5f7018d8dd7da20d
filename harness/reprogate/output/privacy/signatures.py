"""The signature of a failure on the user's own rows, which goes into a file that they commit."""

from reprogate.causes.signature import signature
from reprogate.output.privacy.private_rows import PrivateRows, is_plain_text
from reprogate.project.stored.signatures import checksum, hashed

_OWN_WORDING = ("wrong result", "signal", "timeout")


def private_signature(
    kind: str, message: str, rows: PrivateRows, code: str = ""
) -> tuple[str, str | None]:
    """Return a signature that holds nothing of the rows, and the full one's checksum if hashed.

    It stays readable only if it is made of plain words. A large file hides most words of any
    message, so the failing line's ``code`` helps to tell failures apart.
    """
    full = signature(kind, rows.quotations.hide(message))
    hidden = signature(kind, rows.hide(message, code))
    is_own = kind in _OWN_WORDING and "refused valid data" not in message
    if full == hidden and is_plain_text(full) and (is_own or not rows.shares_a_phrase(full)):
        return full, None
    return hashed(full, f"{hidden} {code}"), checksum(full)
