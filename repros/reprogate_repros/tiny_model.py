"""The smallest ONNX model that computes something, for scenarios about the runtime itself."""

from __future__ import annotations

from typing import Any


def square_model(ir_version: int | None = None) -> tuple[bytes, dict[str, Any]]:
    """Give ``y = x @ x`` and an input for it. By default onnx stamps it with its own IR version."""
    import numpy
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2]) for name in "xy")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "x"], ["y"])], "square", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    model.ir_version = ir_version or model.ir_version
    return model.SerializeToString(), {"x": numpy.ones((2, 2), numpy.float32)}
