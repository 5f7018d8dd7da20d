"""Making users' text safe to print."""

from __future__ import annotations

import re

_UNDECODED = re.compile("[\udc80-\udcff]+")
# CSI, such as a colour, and OSC, such as a link or a window's title.
ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
# Control characters, what XML forbids, and the marks that reorder text.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# What GitHub Actions, Azure Pipelines and TeamCity obey in a job's output.
_CI_COMMAND = re.compile(r"(?i)##(?=(?:vso|teamcity)?\[)|(?<!\S):(?=:[\w-]+(?:::| ))")


def encodable(text: str) -> str:
    """Make text encodable as UTF-8, re-decoding path bytes that the locale could not decode."""
    return (
        _UNDECODED.sub(
            lambda found: found[0].encode("utf-8", "surrogateescape").decode(errors="replace"), text
        )
        .encode(errors="replace")
        .decode()
    )


def without_colours(text: str) -> str:
    return ESCAPES.sub("", text)


def printable(text: str) -> str:
    """Drop colour codes and escape other control characters, so no terminal acts on them."""
    text = without_colours(text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def for_terminal(text: str) -> str:
    """Return printable text in which a space breaks each command that a CI system would obey."""
    return _CI_COMMAND.sub(r"\g<0> ", printable(text))


def one_line(text: str, longest: int = 300) -> str:
    """Return printable text on one line, cut in the middle: errors often end with what matters."""
    text = " ".join(printable(text).split())
    return text if len(text) <= longest else f"{text[: longest // 2]} ... {text[-longest // 2 :]}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 row" and "2 classes"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def row_place(row: int, line: int | None) -> str:
    """Return a row's number, from 1, with its file line where the format has lines."""
    return f"{row} (line {line})" if line else str(row)
