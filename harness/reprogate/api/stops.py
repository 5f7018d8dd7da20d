"""The exceptions that end a cell without a pass, and telling a clear refusal from a raw error."""

from __future__ import annotations

import re
import traceback
from collections.abc import Set

from reprogate.api.findings import Where

_TYPED = re.compile(r"(?:[A-Za-z_]\w*\.)*(?P<type>[A-Za-z_]\w*): (?P<message>.*)", re.DOTALL)
_SAYS_ROW = re.compile(r"(?i)\b(?:rows?|lines?|records?)\b")
_SAYS_NO = re.compile(
    r"(?i)error|exception|fail|fatal|refus|invalid|missing|absent|requir|need|\bun(?!der|til)\w+"
    r"|n't\b|\b(?:no|not|cannot|only|but|without)\b|out of range"
)
_NUMBER = re.compile(r"(?<![\w./])\d{1,12}(?![\w/]|\.\d)")
_GROUPED = re.compile(r"(?<![\w.,])\d{1,3}(?:,\d{3})+(?![\w,])")


class Skip(Exception):
    """The cell cannot run here. The message is the reason."""


class Unjudged(Exception):
    """The harness cannot tell whether the cell passes: its outcome is ``error``."""


class Fail(Exception):
    """The target gave a wrong result.

    ``summary`` becomes the signature, so it must not change between runs. Measured numbers go in
    ``detail``. ``fault`` is the id of the fault that the evidence shows, if it shows one.
    reprogate's own checks give their name there, which a fault has in ``found_by``.
    """

    kind = "wrong result"
    fault: str | None = None
    line: Where | None = None  # of the user's code, if the traceback would not show it

    def __init__(self, summary: str, detail: str = "", fault: str | None = None) -> None:
        super().__init__(f"{summary} ({detail})" if detail else summary)
        self.summary = summary
        self.detail = detail
        self.fault = fault


class Stopped(Fail):
    """The code under test ended with an error of its own; ``summary`` is its final message."""

    def __init__(self, summary: str, detail: str = "", kind: str = "exception") -> None:
        super().__init__(summary, detail)
        self.kind = kind

    def at(self, line: Where | None) -> Stopped:
        """Set the user's line, for an error that happened in another process."""
        self.line = line
        return self


def describe(error: BaseException) -> str:
    """Format an exception as ``Type: message``, without the type's module."""
    try:
        message = str(error).strip()
    except Exception:
        message = traceback.format_exception_only(type(error), error)[-1].strip()
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def matches_refusal(stop: Stopped, refusal: str | None) -> bool:
    """Say whether ``refusal`` matches the final message, with or without its exception's type."""
    if refusal is None or not _deliberate(stop):
        return False
    forms = [stop.summary]
    typed = _TYPED.fullmatch(stop.summary)
    if typed:
        forms += [f"{typed['type']}: {typed['message']}", typed["message"]]
    return any(re.search(refusal, form, re.MULTILINE) for form in forms)


def rows_named(stop: Stopped, poisoned: Set[int]) -> set[int]:
    """Find the numbers in the final message that give a poisoned row.

    Code counts from 0, from 1, or in file lines, so a number may be off by one.
    """
    if not _deliberate(stop) or (_is_lookup(stop) and not _SAYS_ROW.search(stop.summary)):
        return set()
    found = _NUMBER.findall(stop.summary) + _GROUPED.findall(stop.summary)
    numbers = {int(number.replace(",", "")[:12]) for number in found}
    return {n for n in numbers if n in poisoned or n - 1 in poisoned or n + 1 in poisoned}


def names_device(stop: Stopped, device: str) -> bool:
    """Say whether the final message names exactly this device."""
    pattern = re.escape(device).replace(":", r"(?::| device | )")
    named = re.search(rf"\b{pattern}(?!\d)", stop.summary, re.IGNORECASE)
    # "Using device cuda:0" before a silent exit is a log line, not a refusal.
    says_why = _SAYS_NO.search(
        _TYPED.sub(r"\g<message>", stop.summary) if _is_lookup(stop) else stop.summary
    )
    return _deliberate(stop) and bool(named and says_why)


def _deliberate(stop: Stopped) -> bool:
    return stop.kind not in ("signal", "timeout")


def _is_lookup(stop: Stopped) -> bool:
    """Say whether it is a key or index error, whose key may be a row number or device by chance."""
    typed = _TYPED.fullmatch(stop.summary)
    return bool(typed and re.match(r"Key(?:Error|NotFound)|(?:Array)?Index", typed["type"]))
