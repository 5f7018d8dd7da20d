"""ONNX Runtime beside packages and libraries that do not fit it."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import io
import os
import re
from pathlib import Path
from typing import Any

from reprogate import Cell, Fail, Skip, Stopped, scenario
from reprogate_repros.targets import TORCH_PRELOAD

_OLD_ORT = ("python==3.11", "onnxruntime==1.19.2")


@scenario(
    "onnx-ir-version",
    faults=["model-version-unsupported"],
    target=False,
    requires=["onnx", "onnxruntime"],
    install="`reprogate repro` builds an environment.",
    preload=TORCH_PRELOAD,  # ORT's training builds import torch
    environments={
        "ready-onnx-1.18": [*_OLD_ORT, "onnx==1.18.0"],
        "ready-onnx-1.17": [*_OLD_ORT, "onnx==1.17.0"],
    },
)
def onnx_ir_version(cell: Cell) -> str:
    """A model that the installed onnx writes loads and runs in the installed ONNX Runtime.

    ``Unsupported model IR version``. As in https://github.com/microsoft/onnxruntime/issues/23770.
    onnx stamps each new model with its own IR version, whatever the model uses, so upgrading onnx
    alone makes models that ORT refuses.
    """
    with cell.under_test():
        import onnx
        import onnxruntime

        model, inputs = _square_model()
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        (product,) = session.run(None, inputs)
    if product.tolist() != [[2, 2], [2, 2]]:
        raise Fail("the model loaded, and computed a wrong product")
    return f"ONNX Runtime {onnxruntime.__version__} reads IR version {onnx.IR_VERSION}"


_CUDA = "CUDAExecutionProvider"


@scenario(
    "ort-cpu-fallback",
    faults=["silent-cpu-fallback"],
    variants=[None, "fallback-disabled"],
    target=False,
    requires=["onnxruntime", "onnx"],
    install="`reprogate repro` builds an environment.",
    environments={"ready-ort-gpu": ["onnxruntime-gpu==1.23.2", "onnx==1.18.0"]},
)
def ort_cpu_fallback(cell: Cell) -> str:
    """An ORT session that is asked for CUDA gets it, or says so.

    A GPU build of ONNX Runtime that cannot start CUDA logs a line, and runs on the CPU. The quiet
    twin of https://github.com/dotnet/machinelearning-modelbuilder/issues/2427, where the CUDA
    libraries were missing too. A session that is asked for CUDA should get it, or raise.
    """
    spec = importlib.util.find_spec("onnxruntime")
    if not any(Path(str(spec and spec.origin)).parent.glob("capi/*providers_cuda*")):
        raise Skip("needs a GPU build of ONNX Runtime. `reprogate repro` builds an environment.")
    # A cpu cell sees no GPU, which would make a healthy machine fail.
    hidden = os.environ.get("REPROGATE_HIDDEN_GPUS")
    if hidden == "all":
        del os.environ["CUDA_VISIBLE_DEVICES"]
    elif hidden is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = hidden
    with cell.under_test():
        import onnxruntime
    options = onnxruntime.SessionOptions()
    if cell.variant:  # no advice for real models: it also refuses the shape nodes of a GPU session
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = [(_CUDA, {"device_id": cell.device.partition(":")[2] or "0"})]
    try:
        with cell.under_test():
            model, inputs = _square_model(ir_version=7)
            session = onnxruntime.InferenceSession(model, options, providers)
            session.run(None, inputs)
    except Stopped as stop:
        if re.search(r"CUDA|CPU EP", stop.summary):
            return f"refused: {stop.summary}"
        raise
    if _CUDA not in session.get_providers():
        raise Fail("silent run on cpu", "the session was asked for CUDA, and did not raise")
    return "the session runs on CUDA"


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
    """Each framework imports beside the installed numpy, and takes an array from it and back.

    ``A module that was compiled using NumPy 1.x cannot be run in NumPy 2``. As in
    https://github.com/huggingface/transformers/issues/37459. Older releases set no upper bound on
    numpy, so a fresh install breaks them. ORT fails to import; torch imports, and fails on first
    use.
    """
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


def _square_model(ir_version: int | None = None) -> tuple[bytes, dict[str, Any]]:
    """Return ``y = x @ x`` and an input for it. The default IR version is onnx's own."""
    import numpy
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2]) for name in "xy")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "x"], ["y"])], "square", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    model.ir_version = ir_version or model.ir_version
    return model.SerializeToString(), {"x": numpy.ones((2, 2), numpy.float32)}
