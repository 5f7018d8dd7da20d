"""Looking at the program's own variables, for what passes through no library.

Nothing here calls the program's code: no property, no ``__getattr__`` and no ``__len__``.
"""

from __future__ import annotations

import gc
import itertools
import os
import sys
import types
from collections import deque
from collections.abc import Iterator
from typing import Any

_OBSERVER = os.path.dirname(os.path.dirname(__file__))
_PYTHON = (os.path.dirname(os.__file__), "<frozen")
_TORCH = f"-packages{os.sep}torch{os.sep}"
_SHARES_LOCALS = frozenset({"locals", "vars", "exec"})
_OPAQUE = (type, types.ModuleType, types.BuiltinFunctionType, str, bytes, int, float)
_SHORT = 64  # a longer container holds data, and not the program's parts
_MOST_OBJECTS = 4000
_DEPTH = 4


def users_frames(most: int) -> list[types.FrameType]:
    """List the user's innermost frames."""
    found = (each for each in _frames() if "-packages" not in each.f_code.co_filename)
    return list(itertools.islice(found, most))


def callers_variables() -> Iterator[dict[str, Any]]:
    """Yield the variables of the code that called a model: the user's, and a trainer's."""
    outside = (each for each in _frames() if _TORCH not in each.f_code.co_filename)
    return map(_locals, dict.fromkeys([*itertools.islice(outside, 2), *users_frames(2)]))


def _frames() -> Iterator[types.FrameType]:
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if not file.startswith(_OBSERVER) and ("-packages" in file or not file.startswith(_PYTHON)):
            yield frame
        frame = frame.f_back


def _locals(frame: types.FrameType) -> dict[str, Any]:
    """Before Python 3.13, reading them leaves a copy in the frame, which would keep them alive."""
    if not frame.f_code.co_flags & 1 or sys.version_info >= (3, 13):  # not a function's, or no copy
        return dict(frame.f_locals)
    if sys.gettrace() or _SHARES_LOCALS.intersection(frame.f_code.co_names):
        return {}  # the program may hold that very copy
    snapshot = frame.f_locals
    variables = dict(snapshot)
    snapshot.clear()
    return variables


def objects_nearby(*more: object) -> Iterator[Any]:
    """Yield the objects that the user's frames lead to, the nearest first."""
    waiting: deque[tuple[Any, int]] = deque((each, 1) for each in more)
    for frame in users_frames(8):
        for name, value in [*_locals(frame).items(), *frame.f_globals.items()]:
            if not name.startswith("__"):
                waiting.append((value, 0))
    seen: set[int] = set()
    while waiting and len(seen) < _MOST_OBJECTS:
        value, depth = waiting.popleft()
        if id(value) in seen or issubclass(type(value), _OPAQUE):
            continue
        seen.add(id(value))
        yield value
        if depth < _DEPTH:
            waiting += [(each, depth + 1) for each in _parts(value)]


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, dict):
        return list(dict.values(value)) if dict.__len__(value) <= _SHORT else []
    if kind in (list, tuple):
        return list(value) if len(value) <= 8 else []
    if kind is types.FunctionType:
        if "-packages" in value.__code__.co_filename:
            return []
        return [*gc.get_referents(*value.__closure__ or ()), *value.__globals__.values()]
    if kind is types.MethodType:
        return [value.__self__]
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return []
    return list(attributes.values()) if type(attributes) is dict else []
