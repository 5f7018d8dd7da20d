"""Running ``python script.py`` or ``python -m module`` in a fork, as a new interpreter would."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import gc
import io
import os
import runpy
import sys
import tempfile
import threading
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NoReturn

from reprogate.runtime.command_words import own_package, python_program
from reprogate.runtime.observer import startup
from reprogate.runtime.places import is_users
from reprogate.runtime.protocol import Warmth
from reprogate.runtime.worker.shared_imports import ImportRecorder
from reprogate.system.process_tree import has_threads
from reprogate.system.signals import dump_stack_on_request

# No library reads these at import, unless it also asks for CUDA, which rules out forking anyway.
_READ_LATE = ("TMPDIR", "CUDA_VISIBLE_DEVICES")


@dataclass
class Forker:
    """Starts a cell's Python command by forking. ``refusal`` says why it could not, if so."""

    warmth: Warmth
    users_folders: Sequence[str]  # on this process's sys.path, and not on the script's
    refusal: str | None = None

    def body_for(self, command: Sequence[str], folder: Path) -> Callable[[], object] | None:
        """Return what a fork must call in place of the command, if forking can stand in for it."""
        program = python_program(command)
        if program is None or not (program[0] == "-m" or (folder / program[0]).is_file()):
            return None
        first = folder if program[0] == "-m" else (folder / program[0]).resolve().parent
        self.refusal = self._why_not(first)

        def body() -> NoReturn:
            for each in self.users_folders:
                sys.path.remove(each)
            if not getattr(sys.flags, "safe_path", False):
                sys.path.insert(0, str(first))
            dump_stack_on_request(False)
            run_forked(lambda: _exit_code(program), own_package(command), self.warmth["record"])

        return None if self.refusal else body

    def _why_not(self, first: Path) -> str | None:
        then = self.warmth["environ"]
        if startup.FOLDER in os.environ:  # the child inherits the observer from this process
            then = then | startup.variables(then, os.environ[startup.FOLDER])
        changed = {name for name, _ in then.items() ^ os.environ.items()} - set(_READ_LATE)
        if changed:
            return f"the scenario sets {min(changed)}"
        if has_threads():
            return "the scenario starts threads"
        for name in os.listdir(first):  # there may be very many
            file = getattr(sys.modules.get(name.removesuffix(".py")), "__file__", None)
            if not file or is_users(file):
                continue
            if name.endswith(".py") or (first / name / "__init__.py").exists():
                return f"its {name} has the name of a module that is already loaded"
        return None


def run_forked(program: Callable[[], int], own: str, record: str | None) -> NoReturn:
    """In a fork: run a program as a new interpreter would, and exit with its code.

    ``own`` is the user's package, and ``record`` the file in which to list its imports.
    """
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is types.ModuleType else None
        if file and "-packages" not in file and name != "__main__" and is_users(file, own):
            del sys.modules[name]  # a plugin imported it, and the program must run it anew
    tempfile.tempdir = None
    _reseed()
    if record:
        ImportRecorder(record, own)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    code = program()
    _finalise(main)
    os._exit(code)


def _reseed() -> None:
    """Draw, for a forked child, the fresh random state that torch and NumPy get at import.

    Python reseeds its own ``random`` at a fork.
    """
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    if generator is not None:
        generator.seed()


def _exit_code(program: list[str]) -> int:
    main = sys.modules["__main__"]
    try:
        if program[0] == "-m":
            sys.argv = ["-m", *program[2:]]
            runpy._run_module_as_main(program[1])  # type: ignore[attr-defined]  # as Python does
        else:
            sys.argv, file = program, os.path.join(os.getcwd(), program[0])
            loader = SourceFileLoader("__main__", file)
            vars(main).update(__file__=file, __loader__=loader, __cached__=None)
            exec(compile(loader.get_data(file), file, "exec", dont_inherit=True), vars(main))
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return (stop.code or 0) & 0xFF
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        below = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(below), below)
        return 1
    return 0


def _finalise(main: types.ModuleType) -> None:
    """Do what Python does at exit, apart from unloading the libraries, which takes a second."""
    import ctypes

    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    vars(main).clear()
    gc.collect()
    files = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
    for file in (*reversed(files), sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            file.flush()
    ctypes.CDLL(None).fflush(None)
