"""For ``diagnose``: what only the live process knows, noted as JSON lines while it runs.

That is its interpreter, the data files that it opens, and the error that ends it.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

FOLDER = "REPROGATE_LIVE"  # the variable that names the folder for these notes
SUFFIX = ".live"
DATA_SUFFIXES = (
    ".csv",
    ".tsv",
    ".jsonl",
    ".json",
    ".txt",
    ".parquet",
    ".xlsx",
    ".train",
    ".conll",
    ".arff",
)
_MOST_FILES = 200
_LONGEST_CHAIN = 4
_LONGEST_MESSAGE = 4000

_opened: set[str] = set()


def start() -> None:
    note(python=sys.executable)
    sys.addaudithook(_audit)
    atexit.register(_note_crash)
    atexit.register(_note_modules)


def note(**facts: object) -> None:
    with contextlib.suppress(OSError, KeyError):  # a process may outlive the folder
        file = os.path.join(os.environ[FOLDER], f"{os.getpid()}{SUFFIX}")
        with open(file, "a", encoding="utf-8") as stream:
            stream.write(json.dumps(facts) + "\n")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
        name = os.fsdecode(arguments[0])
        reads = arguments[2] & (os.O_WRONLY | os.O_RDWR) == 0
        is_data = name.lower().endswith(DATA_SUFFIXES) and "-packages" not in name
        if reads and is_data and name not in _opened and len(_opened) < _MOST_FILES:
            _opened.add(name)
            with contextlib.suppress(OSError):  # the working folder may be gone
                note(opened=os.path.abspath(name))


def _note_modules() -> None:
    """List the modules below the working folder: the user's own code."""
    with contextlib.suppress(Exception):
        files = [_file(module) for module in list(sys.modules.values())]
        own = [f for f in files if f.startswith(os.getcwd() + os.sep) and "-packages" not in f]
        note(modules=own[:_MOST_FILES])


def _note_crash() -> None:
    """Python keeps an uncaught error in ``sys.last_value``, whatever hook has printed it."""
    error = getattr(sys, "last_value", None)
    # pytest sets it too. And the objects are the program's, which may raise anything.
    if isinstance(error, Exception) and "_pytest" not in sys.modules:
        with contextlib.suppress(Exception):
            chain = [*_causes(error)][::-1]
            frames = [frame for each in chain for frame in _frames(each)]
            note(
                chain=[_describe(each) for each in chain],
                homes=_homes(" ".join(str(each)[:500] for each in chain), frames),
                model=_model(frames),
            )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_LONGEST_CHAIN):
        if error is not None:
            yield error
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _frames(error: BaseException) -> list[Any]:
    import traceback

    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def _describe(error: BaseException) -> dict[str, object]:
    import traceback

    calls = [tuple(each) for each in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        calls.append((error.filename, error.lineno, "", error.text))
    return {"error": f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE], "calls": calls}


def _homes(message: str, frames: list[Any]) -> dict[str, str]:
    """Give the file that defines each module, class or function that a message names."""
    names = set(re.findall(r"(?<=')\w+(?=['.])|\b\w+(?=(?:\.\w+)?\(\))", message))
    found = {name: _file(sys.modules[name]) for name in names if name in sys.modules}
    nearby = [
        value for f in frames[::-1] for value in (*f.f_locals.values(), *f.f_globals.values())
    ]
    # Through `vars`, since asking a lazy module for a name would import it.
    modules = [vars(each) for each in list(sys.modules.values()) if hasattr(each, "__dict__")]
    for name in names - found.keys():
        files = [*_definitions(name, [*nearby, *map(type, nearby)])][:1]
        files = files or [*{*_definitions(name, [each[name] for each in modules if name in each])}]
        if len(files) == 1:
            found[name] = files[0]
    return {name: file for name, file in found.items() if file}


def _definitions(name: str, values: list[Any]) -> Iterator[str]:
    for value in values:
        if issubclass(type(value), (type, type(note))) and value.__name__ == name:
            yield _file(sys.modules.get(value.__module__))


def _file(module: object) -> str:
    names = getattr(module, "__dict__", {})
    return str(names.get("__file__") or "<string>" * (names.get("__name__") == "__main__"))


def _model(frames: list[Any]) -> dict[str, object]:
    """Describe the outermost torch model that the failing calls had in hand."""
    base = getattr(sys.modules.get("torch.nn"), "Module", ())
    held = (frame.f_locals.get(name) for frame in frames for name in ("model", "self"))
    model = next((each for each in held if issubclass(type(each), base)), None)
    config = getattr(model, "config", None)
    settings = {name: getattr(config, name, None) for name in ("num_labels", "problem_type")}
    described = {name: each for name, each in settings.items() if isinstance(each, (int, str))}
    return {} if model is None else {"model": type(model).__name__, **described}
