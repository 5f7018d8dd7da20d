"""A failure's signature: the same on every run and machine, and different for another failure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_LONGEST = 600
_NUMBER = r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_SEGMENT = r"[^\s/\\'\"`:,;()\[\]{}<>|]"
_COUNTED = "rows?|lines?|records?|steps?|epochs?|batch|iteration|attempt|worker|rank|position"
_PROCESS = r"pid(?:\(s\))?|process|thread|tid|port|fd"

# Order matters: each rule sees the text after the replacements above it.
_VOLATILE = [
    (r"\x1b\[[0-?]*[ -/]*[@-~]", ""),
    (r"\b[a-z][a-z+]{1,20}://[^\s'\"]+", "<url>"),
    (r"""(['"`])(?:~?/|[A-Za-z]:\\)[^'"`\n]*\1""", "<path>"),
    (rf"(?<![\w/<])(?:[A-Za-z]:\\|~?/|\.\.?/)(?:{_SEGMENT}+[/\\]*)+(?::\d+){{0,2}}", "<path>"),
    (r"(?<![\w/.-])(?:[\w.-]+/)+[\w-]+\.[A-Za-z]\w{0,11}\b(?::\d+){0,2}", "<path>"),
    (r"(?<![\w/.-])(?:[\w.-]+/){2,}[\w.-]+", "<path>"),
    # ORT follows a source path with the function's C++ prototype, which changes between releases.
    (r"<path> [\w:<>,*&{} ]{1,300}::[\w~]+\([^()]*\)(?: const)?(?: \[with [^\]]*\])?", "<path>"),
    (r"\b(?:tmp|job-|reprogate-)[a-z0-9_]{8}\b|\btmp\.[A-Za-z0-9]{10}\b", "<path>"),
    (r"\b(\w+\.(?:py|cc|cpp|cu|h|cs|java|js|rs|go))(?::\d+)+", r"\1"),
    (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<id>"),
    (r"\b0x[0-9a-fA-F]{5,}\b", "<address>"),
    (r"(?<![0-9a-zA-Z])(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{8,}(?![0-9a-zA-Z])", "<id>"),
    (
        r"(?<!\d)\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:-]\d\d(?:[:-]\d\d)?"
        r"(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?",
        "<time>",
    ),
    (r"(?<!\d)20\d{6}[-_T]?\d{6}(?!\d)|\b(?:\d+h)?\d+m\d+(?:\.\d+)?s\b|\b\d+h\d+m\b", "<time>"),
    (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\d\d? \w{3}|\w{3} +\d\d?)\b", "<time>"),
    (r"\b\d{1,2}:\d\d:\d\d(?:[.,]\d+)?", "<time>"),
    (r"\b(?:\d{1,3}(?:\.\d{1,3}){3}|localhost):\d+", "<address>"),
    (
        rf"(?<![\w.]){_NUMBER} ?(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|h(?:ours?)?)\b",
        "<time>",
    ),
    (rf"(?<![\w.]){_NUMBER} ?(?:[KMGT]i?B|bytes)\b", "<size>"),
    (r"(?<![\w.])\d+\.\d+(?:[eE][-+]?\d+)?(?!\.?\d)", "<n>"),
    (r"(?<![\w.])(?:1[6-9]\d{8}|\d{12,})\b(?<!9223372036854775808)", "<n>"),  # clocks and id()
    (rf"(?i)\b({_COUNTED}|{_PROCESS})([ :=#\[]{{1,3}})\d+(?:(?:, ?|[-/]| and )\d+)*", r"\1\2<n>"),
    (r"\s+", " "),
]
_RULES = [(re.compile(pattern), replacement) for pattern, replacement in _VOLATILE]


def signature(kind: str, message: str) -> str:
    """Return the kind and the message, less paths, addresses, timings and running counts.

    Other integers stay: ``Target 4294967295`` and ``Target 3`` are different faults. Changing a
    rule turns users' known failures into regressions.
    """
    for pattern, replacement in _RULES:
        message = pattern.sub(replacement, message)
    message = message.strip()
    if len(message) > _LONGEST:
        # ORT puts what matters at the end, after a C++ prototype.
        message = f"{message[: _LONGEST // 2]} ... {message[-_LONGEST // 2 :]}"
    return f"{kind}: {message}"


_COUNT = re.compile(r"(?<![\w.])(?P<code>(?i:code|errno|error|status|signal):? )?(?P<n>\d+)\b")
_SEVERAL = re.compile(r"<n>(?:(?:[,;] ?| and |[ x-]|, \.\.\., )<n>)+(?:,? ?\.\.\.)?|<n>,")
_PLURAL = re.compile(r"\b(?:is|are|has|have|was|were)\b|(?<=[a-z]{2})(?:e?s|e|\(s\))(?!\w)")
_QUOTATIONS = re.compile(r"""['"]?<data>(?:[^\w<]{0,4}<data>)*[^\w<\s]{0,4}""")
_NO_FILE_IS_THIS_BIG = 2**31 - 1


@dataclass(frozen=True)
class FailureKey:
    """A failure's signature, and what else is known that may identify it across releases."""

    signature: str
    fault: str | None = None
    failed_tests: Sequence[str] = ()
    release: str | None = None  # of the package under test


def same_failure(
    one: FailureKey,
    other: FailureKey,
    *,
    ignore_counts: bool = False,
    across_releases: bool = False,
) -> bool:
    """Say whether the signatures are equal, or agree in one of the looser ways.

    :param ignore_counts: for the same command on fewer rows. Row numbers, counts and shapes may
        differ, and "1 row is" equals "2 rows are".
    :param across_releases: for other releases of a package, which reword their errors. It is
        enough to share a fault, a failed test, or a signature apart from the release's number.
    """

    def marks(failure: FailureKey) -> set[str]:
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

    return _QUOTATIONS.sub("<data>", _SEVERAL.sub("<n>", _COUNT.sub(generalise, signature)))
