"""What a probe yields: findings, things that it could not judge, and notes as plain strings.

A finding's ``message`` becomes part of a signature, so measured numbers go in its ``evidence``.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Union

from reprogate import Finding

_ROWS_SHOWN = 10
_SOURCE_PLACE = re.compile(r"\S*/[\w./-]+\.(?:cc|h|cpp):\d+ .*?\)(?: const)?(?: \[with .*?\])? ")


class NotJudged(NamedTuple):
    what: str


Result = Union[Finding, NotJudged, str]
Seen = Iterator[Result]


class Unusable(Exception):
    """A file of the model cannot be used at all."""

    def __init__(self, fault: str, summary: str, detail: str = "", fix: str = "") -> None:
        super().__init__(detail)
        self.finding = Finding(fault, summary, fix, evidence=[detail])


class InferenceError(Unusable):
    """ONNX Runtime, or the tokenizer, raised an error."""

    def __init__(self, error: BaseException) -> None:
        said = _SOURCE_PLACE.sub(" ", " ".join(str(error).split()))
        said = re.sub(r"^\[ONNXRuntimeError\] : \d+ : |Non-zero status code returned ", "", said)
        super().__init__("model-crashes", "it fails on ordinary text", " ".join(said.split())[:500])


def warning_if(condition: bool) -> Literal["error", "warning"]:
    return "warning" if condition else "error"


def listed(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:_ROWS_SHOWN]))
    return f"{shown}, ..." if len(items) > _ROWS_SHOWN else shown
