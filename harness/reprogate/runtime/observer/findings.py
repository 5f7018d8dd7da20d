"""What the observer reports: a fault, its evidence, and the calls that led there."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import NamedTuple

Stack = tuple[tuple[str, int, str], ...]  # each frame's file, line and function; innermost last

_OWN_FILES = (os.path.dirname(__file__), "<string>")  # the second is a dataclass's methods
_STARTS_FORKS = os.path.join("reprogate", "runtime", "worker", "warm", "forked.py")

# A loss that is not finite explains the others, so it comes first. The summaries are signatures.
SUMMARIES = {
    "non-finite-loss": "the loss is not finite",
    "parameters-not-updated": "parameters are not updated",
    "gradients-not-cleared": "gradients are not cleared between steps",
    "softmax-before-loss": "the loss is given probabilities",
    "log-softmax-missing": "the loss is given raw scores for log-probabilities",
    "dropout-in-evaluation": "dropout is active while predicting",
    "training-in-eval-mode": "the model trains in evaluation mode",
    "padding-not-masked": "padding changes the model's output",
}


class Finding(NamedTuple):
    fault: str
    evidence: str
    stack: Stack


def current_stack() -> Stack:
    """Give the calls that led here, without the observer's own or those before a fork."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not frame.f_code.co_filename.endswith(_STARTS_FORKS):
        code = frame.f_code
        if not code.co_filename.startswith(_OWN_FILES):
            frames.append((code.co_filename, frame.f_lineno, code.co_name))
        frame = frame.f_back
    return tuple(reversed(frames))
