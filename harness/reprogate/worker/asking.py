"""Asking a child process a question, and reading its reply as JSON.

A child is used where the answer lies in another interpreter, or where asking may crash or hang.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from reprogate.worker import installed

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Question(Generic[Reply]):
    """A script that prints JSON as its last line, and how to turn that into a typed reply."""

    arguments: Sequence[str]  # for the interpreter: its flags, the script, and the script's own
    read: Callable[[Any], Reply]
    seconds: float = 60


class Installed(NamedTuple):
    """An interpreter's packages with their versions, and its ``sys.path``."""

    versions: dict[str, str]
    paths: list[str]


INSTALLED = Question(["-B", installed.__file__], lambda reply: Installed(**reply))


def ask(question: Question[Reply], python: str = sys.executable) -> Reply | None:
    """Give the reply, or ``None`` if the child crashed, hung or printed something else.

    :raises OSError: if ``python`` cannot be started.
    """
    command = [python, *question.arguments]
    try:
        child = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=question.seconds
        )
        return question.read(json.loads(child.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, ValueError, LookupError, TypeError):
        return None
