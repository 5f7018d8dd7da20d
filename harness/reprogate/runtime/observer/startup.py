"""Starting the observer: here or in a child, and not before the program imports torch."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import live

FOLDER = "REPROGATE_OBSERVER"  # the variable that names the folder for reports
SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def variables(environ: Mapping[str, str], folder: str) -> dict[str, str]:
    """Give the variables to set for every Python process to report to ``folder``."""
    path = os.pathsep.join(filter(None, [SITE, environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, FOLDER: folder}


def start_from_environment() -> None:
    """Watch this process from the moment that it has torch, if the variables ask for that."""
    if FOLDER not in os.environ:
        return
    if live.FOLDER in os.environ:
        live.start()
    if "torch" in sys.modules:
        _attach(sys.modules["torch"])
    elif not any(isinstance(finder, _TorchImport) for finder in sys.meta_path):
        sys.meta_path.insert(0, _TorchImport())


def finish() -> None:
    """Stop watching this process, and write its last report."""
    hooks = sys.modules.get(f"{__package__}.hooks")
    if hooks is not None:
        hooks.finish()


def _attach(torch: Any) -> None:
    from . import hooks

    if FOLDER in os.environ:
        hooks.start(torch, os.environ[FOLDER])
        atexit.register(finish)


class _TorchImport:
    """A finder that lets the others find torch, and attaches the observer once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch":
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_attach(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:  # a loader may serve other modules too
                _attach(module)

        spec.loader.exec_module = load_and_attach  # type: ignore[method-assign]
        return spec
