"""``A module that was compiled using NumPy 1.x cannot be run in NumPy 2``.

As in https://github.com/huggingface/transformers/issues/37459. Older releases set no upper bound on
numpy, so a fresh install breaks them. ORT fails to import; torch imports, and fails on first use.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import io
import re

from reprogate import Cell, Fail, Skip, Stopped, scenario
from reprogate_repros.targets import TORCH_PRELOAD

_NUMPY_2 = ("python==3.11", "numpy==2.2.6")


@scenario(
    "numpy-abi",
    faults=["numpy-abi"],
    variants=["onnxruntime", "torch"],
    target=False,
    requires=["numpy"],
    install="`reprogate repro` builds an environment.",
    preload=TORCH_PRELOAD,
    environments={
        "ready-ort-1.18": [*_NUMPY_2, "onnxruntime==1.18.0"],
        "ready-ort-1.19": [*_NUMPY_2, "onnxruntime==1.19.2"],
    },
)
def numpy_abi(cell: Cell) -> str:
    """Each framework imports beside the installed numpy, and takes an array from it and back."""
    name = str(cell.variant)
    if importlib.util.find_spec(name) is None:
        raise Skip(f"not installed: {name}")
    printed = io.StringIO()
    try:
        with cell.under_test(), contextlib.redirect_stderr(printed):
            import numpy

            framework, array = importlib.import_module(name), numpy.arange(3.0)
            wrap = (
                framework.from_numpy if name == "torch" else framework.OrtValue.ortvalue_from_numpy
            )
            back = wrap(array).numpy()
    except Stopped as stop:
        # numpy prints the reason, and the import then raises an error that has no message.
        reasons = re.findall(r"(?m)^\w+Error: .+", printed.getvalue())
        raise Stopped("; ".join(dict.fromkeys([*reasons[:1], stop.summary]))) from stop
    finally:
        print(printed.getvalue(), end="")
    if back.tolist() != array.tolist():
        raise Fail("an array came back changed")
    return f"{name} {framework.__version__} works with numpy {numpy.__version__}"
