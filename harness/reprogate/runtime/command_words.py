"""The words of a command: its placeholders, and the Python program that it runs."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

from reprogate.runtime.protocol import OwnTarget

PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")
INPUTS = ("train", "validation", "eval")
FILES = (*INPUTS, "predictions")
PLACEHOLDERS = (*FILES, "device", "scratch")
SCRATCH = "{scratch}/"  # how a fixed path in the scratch folder starts
STDOUT = "-"
PYTHONS = ("python", "python3")  # as a first word, always the environment's own interpreter


def python_program(words: Sequence[str]) -> list[str] | None:
    """Return the script or ``-m`` and what follows, unless Python gets other options too."""
    rest = list(words[2:] if list(words[1:2]) == ["-u"] else words[1:])
    runs = bool(rest) and (rest[0].endswith(".py") or (rest[0] == "-m" and len(rest) > 1))
    return rest if runs and words[0] in (*PYTHONS, sys.executable) else None


def own_package(words: Sequence[str]) -> str:
    """Return the package that ``python -m`` runs, which is the user's wherever it is installed."""
    program = python_program(words)
    return program[1].partition(".")[0] if program and program[0] == "-m" else ""


def target_package(own: OwnTarget | None) -> str:
    """Return the top-level package of a target's function, or of its first ``python -m`` step."""
    if own is None:
        return ""
    for words in own["steps"]:
        if package := own_package(words):
            return package
    return re.split("[.:]", own["function"] or "")[0]
