"""Asking a child process a question, and reading its reply as JSON.

A child is used where the answer lies in another interpreter, or where asking may crash or hang.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from reprogate.api.checks import CudaDriver, Gpu
from reprogate.runtime import cuda, installed

Reply = TypeVar("Reply")


class Installed(NamedTuple):
    """An interpreter's packages with their versions, and its ``sys.path``."""

    versions: dict[str, str]
    paths: list[str]


def ask_installed(python: str) -> Installed | None:
    return ask([python, "-B", installed.__file__], lambda reply: Installed(**reply))


def ask_cuda() -> CudaDriver:
    """Ask the CUDA driver, in a child because a broken one crashes or hangs."""

    def read(reply: dict[str, Any]) -> CudaDriver:
        gpus = [Gpu(*each) for each in reply["gpus"]]
        return CudaDriver(reply["cuda"], gpus, reply["code"], reply["problem"])

    driver = ask([sys.executable, "-I", "-S", cuda.__file__], read, seconds=30)
    return driver or CudaDriver(problem="asking it crashed or hung")


def ask(command: Sequence[str], read: Callable[[Any], Reply], seconds: float = 60) -> Reply | None:
    """Read the JSON on a command's last line. ``None`` if it crashed, hung or printed other text.

    :raises OSError: if it cannot be started.
    """
    try:
        child = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )
        return read(json.loads(child.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, ValueError, LookupError, TypeError):
        return None
