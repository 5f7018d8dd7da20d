"""Listing the libraries that a program imports, as it runs, for the server to import too."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from types import FrameType

from reprogate.runtime.places import is_library

REMARK = "# "  # starts a line that is no module, and says why the list ends


class Recorder:
    """A finder that finds nothing, and writes down each library that is imported from outside one.

    Libraries read variables when they are imported, so the list ends at the first import that
    finds one changed by the program.
    """

    def __init__(self, file: str, own: str) -> None:
        self._file, self._own = file, own
        self._pid = os.getpid()
        self._before: dict[str, str | None] = {}  # of each variable that the program has touched
        self._changed: str | None = None
        self._remarked = False
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> None:
        if os.getpid() != self._pid or self._inside_an_import():
            return
        spec = PathFinder.find_spec(name, path)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        file = next(filter(None, places), None)
        if file is None or not is_library(file, self._own):
            return
        differing = (key for key, old in self._before.items() if os.environ.get(key) != old)
        self._changed = self._changed or next(differing, None)
        if self._changed is None:
            self._write(name)
        elif not self._remarked and path is None and "-packages" in file:
            self._remarked = True
            self._write(f"{REMARK}it sets {self._changed} before it imports {name}")

    def _audit(self, event: str, arguments: tuple[bytes, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv") and self._changed is None:
            name = os.fsdecode(arguments[0])
            if not (self._inside_an_import() or self._is_a_librarys_own(name)):
                self._before.setdefault(name, os.environ.get(name))

    def _is_a_librarys_own(self, variable: str) -> bool:
        """Say whether a library is setting a variable named after one that is already imported.

        ``datasets`` and ``accelerate`` pass settings to themselves in this way as they run.
        """
        frame = sys._getframe(2)  # of ``os.environ``, whose first caller outside Python sets it
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        words = [word for word in variable.lower().split("_") if word in sys.modules]
        installed = ["-packages" in str(getattr(sys.modules[w], "__file__", "")) for w in words]
        return is_library(frame.f_code.co_filename, self._own) and any(installed)

    def _inside_an_import(self) -> bool:
        """Say whether a library's top-level code is running, so that importing it does this too."""
        frame: FrameType | None = sys._getframe()
        while frame:
            code = frame.f_code
            is_main = frame.f_globals.get("__name__") == "__main__"
            if (
                code.co_name == "<module>"
                and not is_main
                and is_library(code.co_filename, self._own)
            ):
                return True
            frame = frame.f_back
        return False

    def _write(self, line: str) -> None:
        with open(self._file, "a", encoding="utf-8") as file:
            file.write(line + "\n")
