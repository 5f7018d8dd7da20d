"""Run by Python at start-up: starts the observer, then the ``sitecustomize`` that this hides."""

import importlib
import importlib.util
import os
import sys

_NAME = "_reprogate_observer"
_HERE = os.path.dirname(__file__)


def _start_observer() -> None:
    source = os.path.join(os.path.dirname(_HERE), "__init__.py")
    spec = importlib.util.spec_from_file_location(_NAME, source)
    if spec is not None:
        sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        importlib.import_module(f"{_NAME}.startup").start_from_environment()


def _run_hidden_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    if sys.version_info >= (3, 9):  # noqa: UP036 - the program may start any Python
        _start_observer()
    _run_hidden_sitecustomize()
