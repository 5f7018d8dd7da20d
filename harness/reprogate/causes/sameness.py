"""Deciding whether two failures are the same, for ``reduce``, ``bisect`` and ``diagnose``."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_NUMBER = re.compile(r"(?<![\w.])(?P<code>(?i:code|errno|error|status|signal):? )?(?P<n>\d+)\b")
_SEVERAL = re.compile(r"<n>(?:(?:[,;] ?| and |[ x-]|, \.\.\., )<n>)+(?:,? ?\.\.\.)?|<n>,")
_PLURAL = re.compile(r"\b(?:is|are|has|have|was|were)\b|(?<=[a-z]{2})(?:e?s|e|\(s\))(?!\w)")
_QUOTATIONS = re.compile(r"""['"]?<data>(?:[^\w<]{0,4}<data>)*[^\w<\s]{0,4}""")
_NO_FILE_IS_THIS_BIG = 2**31 - 1


@dataclass(frozen=True)
class Failure:
    """A failure's signature, and what else is known that may identify it across releases."""

    signature: str
    fault: str | None = None
    failed_tests: Sequence[str] = ()
    release: str | None = None  # of the package under test


def same_failure(
    one: Failure, other: Failure, *, ignore_counts: bool = False, across_releases: bool = False
) -> bool:
    """Say whether the signatures are equal, or agree in one of the looser ways.

    :param ignore_counts: for the same command on fewer rows. Row numbers, counts and shapes may
        differ, and "1 row is" equals "2 rows are".
    :param across_releases: for other releases of a package, which reword their errors. It is
        enough to share a fault, a failed test, or a signature apart from the release's number.
    """

    def marks(failure: Failure) -> set[str]:
        text = failure.signature
        text = _PLURAL.sub("", without_counts(text)) if ignore_counts else text
        if not across_releases:
            return {text}
        unnumbered = text.replace(failure.release, "<version>") if failure.release else text
        # A test runner's last line is the same whichever test failed, so only the tests count.
        return set(failure.failed_tests) or {text, unnumbered, *filter(None, [failure.fault])}

    return not marks(one).isdisjoint(marks(other))


def without_counts(signature: str) -> str:
    """Replace the row numbers, counts and shapes that change as a file shrinks.

    Error codes stay, and so does a number too large to be a count, such as 4294967295.
    """

    def generalise(found: re.Match[str]) -> str:
        keep = found["code"] or len(found["n"]) > 10 or int(found["n"]) >= _NO_FILE_IS_THIS_BIG
        return found[0] if keep else "<n>"

    return _QUOTATIONS.sub("<data>", _SEVERAL.sub("<n>", _NUMBER.sub(generalise, signature)))
