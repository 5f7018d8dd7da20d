"""The exceptions that end a cell with an outcome other than ``pass``."""

from __future__ import annotations

import traceback

from reprogate.api.findings import Where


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
