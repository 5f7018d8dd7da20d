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

from reprogate.api.checks import CudaDriver, Gpu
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


INSTALLED = Query(["-B", installed.__file__], lambda reply: Installed(**reply))
_CUDA = Query(
    ["-I", "-S", cuda.__file__],
    lambda reply: CudaDriver(
        reply["cuda"], [Gpu(*each) for each in reply["gpus"]], reply["code"], reply["problem"]
    ),
    seconds=30,
)


def ask_cuda() -> CudaDriver:
    """Ask the CUDA driver, in a child because a broken one crashes or hangs."""
    return ask(_CUDA) or CudaDriver(problem="asking it crashed or hung")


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
