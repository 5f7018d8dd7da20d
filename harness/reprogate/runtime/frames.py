"""Reading stack frames from what Python and .NET print. Each list ends with the innermost frame."""

from __future__ import annotations

import re
from collections.abc import Iterable

Frame = tuple[str, int]  # a file and a line

_PYTHON = re.compile(r'[\s|]*File "(.+)", line (\d{1,9})\b')
_DOTNET = re.compile(r"\s+at (?!System\.|Microsoft\.|TorchSharp\.).*?\) in (.+):line (\d{1,9})$")
_DUMP = re.compile(
    r"(?:Fatal Python error: (?:Segmentation fault|Aborted|Bus error|Floating.point exception"
    r"|Illegal instruction)\n)"
    r"(?:(?:(?:Current thread|Thread 0x|Stack \(|  |Extension modules).*)?\n)*"
)
_CURRENT_THREAD = re.compile(r"(?m)^(?:Current thread 0x|Stack \().*\n((?:  .*\n)*)")


def python_frames(lines: Iterable[str]) -> list[Frame]:
    return [(found[1], int(found[2])) for found in map(_PYTHON.match, lines) if found]


def dotnet_frames(lines: Iterable[str]) -> list[Frame]:
    return [(found[1], int(found[2])) for found in map(_DOTNET.match, lines) if found][::-1]


def dumped_stacks(output: str) -> list[list[Frame]]:
    """Read the stacks that faulthandler printed, at a crash or a time limit."""
    return [python_frames(stack.splitlines())[::-1] for stack in _CURRENT_THREAD.findall(output)]


def dumped_frames(output: str) -> list[Frame]:
    return next(reversed(dumped_stacks(output)), [])


def without_dumps(output: str) -> str:
    """Remove what faulthandler prints at a crash, which is no part of the program's own error."""
    return _DUMP.sub("", output)
