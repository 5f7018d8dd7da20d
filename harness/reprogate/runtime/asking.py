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

from reprogate.runtime import cuda, installed

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Query(Generic[Reply]):
    """A script that prints JSON as its last line, and how to turn that into a typed reply."""

    arguments: Sequence[str]  # for the interpreter: its flags, the script, and the script's own
    read: Callable[[Any], Reply]
    seconds: float = 60


class Installed(NamedTuple):
    """An interpreter's packages with their versions, and its ``sys.path``."""

    versions: dict[str, str]
    paths: list[str]


class Gpu(NamedTuple):
    name: str
    id: str
    architecture: int  # 86 for compute capability 8.6, and 0 if it is unknown


class Cuda(NamedTuple):
    """What a CUDA program started from here would find."""

    cuda: int | None  # the newest major version that the driver runs
    gpus: list[Gpu]
    code: int | None  # from cuInit; None if there is no driver to call
    problem: str


INSTALLED = Query(["-B", installed.__file__], lambda reply: Installed(**reply))
_CUDA = Query(
    ["-I", "-S", cuda.__file__],
    lambda reply: Cuda(**{**reply, "gpus": [Gpu(*each) for each in reply["gpus"]]}),
    seconds=30,
)


def ask_cuda() -> Cuda:
    """Ask the CUDA driver, in a child because a broken one crashes or hangs."""
    return ask(_CUDA) or Cuda(None, [], None, "asking it crashed or hung")


def ask(query: Query[Reply], python: str = sys.executable) -> Reply | None:
    """Return the reply, or ``None`` if the child crashed, hung or printed something else.

    :raises OSError: if ``python`` cannot be started.
    """
    command = [python, *query.arguments]
    try:
        child = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=query.seconds
        )
        return query.read(json.loads(child.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, ValueError, LookupError, TypeError):
        return None
