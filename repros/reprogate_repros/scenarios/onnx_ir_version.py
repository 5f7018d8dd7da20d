"""``Unsupported model IR version``.

As in https://github.com/microsoft/onnxruntime/issues/23770. onnx stamps each new model with its own
IR version, whatever the model uses, so upgrading onnx alone makes models that ORT refuses.
"""

from reprogate import Cell, Fail, scenario
from reprogate_repros.targets import TORCH_PRELOAD
from reprogate_repros.tiny_model import square_model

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
    """A model that the installed onnx writes loads and runs in the installed ONNX Runtime."""
    with cell.under_test():
        import onnx
        import onnxruntime

        model, inputs = square_model()
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        (product,) = session.run(None, inputs)
    if product.tolist() != [[2, 2], [2, 2]]:
        raise Fail("the model loaded, and computed a wrong product")
    return f"ONNX Runtime {onnxruntime.__version__} reads IR version {onnx.IR_VERSION}"
