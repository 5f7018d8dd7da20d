"""Running one check."""

from __future__ import annotations

from collections.abc import Iterable

from reprogate.api.checks import Check, Survey
from reprogate.api.findings import Finding
from reprogate.api.stops import describe
from reprogate.errors import UsageError


def run_check(check: Check, survey: Survey) -> Iterable[Finding | str]:
    """Yield a check's results. If it crashes, yield an error after those that it had found."""
    try:
        for found in check.run(survey):
            if not isinstance(found, (Finding, str)):
                raise TypeError(f"it gave {found!r}, which is not a Finding or a string")
            yield found
    except UsageError:
        raise
    except PermissionError as error:
        yield Finding(None, f"cannot read {error.filename}", "Run as a user who may read it.")
    except Exception as error:
        message = f"the check {check.name} crashed: {describe(error)}"
        yield Finding(None, message, "Report this to its plugin's authors.")
