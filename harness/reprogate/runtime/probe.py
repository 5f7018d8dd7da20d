"""``probe.py torch|ort``: import a framework, compute on each device, and say what happened.

``probe.py import MODULE [NAME...]`` only imports, and takes those names that the module has.
It prints a JSON line before and after each step, so that a crash shows where it came.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

MARK = "reprogate-probe "
_LONGEST_TRACE = 20_000
# An ONNX model, IR 7 and opset 13: y = MatMul(x, x), for a float matrix of 2 by 2.
_MATRIX = b"\x12\x0e\x0a\x0c\x08\x01\x12\x08\x0a\x02\x08\x02\x0a\x02\x08\x02"
_GRAPH = (
    b"\x0a\x11\x0a\x01x\x0a\x01x\x12\x01y\x22\x06MatMul\x12\x01g"
    b"\x5a\x13\x0a\x01x" + _MATRIX + b"\x62\x13\x0a\x01y" + _MATRIX
)
_MODEL = b"\x08\x07\x3a" + bytes([len(_GRAPH)]) + _GRAPH + b"\x42\x02\x10\x0d"


def _say(**fields: object) -> None:
    print("\n" + MARK + json.dumps(fields), flush=True)


def _step(name: str, action: Callable[..., Any], *arguments: object) -> Any:
    _say(step=name)
    try:
        result = action(*arguments)
    except Exception as error:
        trace = traceback.format_exc()[-_LONGEST_TRACE:]
        _say(step=name, error=f"{type(error).__name__}: {error}", trace=trace)
        return None
    _say(step=name, ran_on=result if isinstance(result, str) else None)
    return result


def _import(module: str, names: list[str]) -> None:
    loaded = importlib.import_module(module)
    for name in set(names) & set(dir(loaded)):  # a lazy package loads its code only now
        getattr(loaded, name)


def _probe_torch(want_gpu: bool) -> None:
    torch = _step("import", importlib.import_module, "torch")
    if torch is None:
        return

    def compute(device: str) -> str:
        ones = torch.ones(2, 2, device=device)
        product = ones @ ones
        if product.sum().item() != 8:
            raise ArithmeticError("a matrix product came out wrong")
        return str(product.device)

    _step("cpu", compute, "cpu")
    if want_gpu or torch.version.cuda:
        count = _step("counting GPUs", torch.cuda.device_count)
        for index in range(count or 1):
            _step(f"cuda:{index}", compute, f"cuda:{index}")


def _probe_ort(want_gpu: bool, gpus: int) -> None:
    ort = _step("import", importlib.import_module, "onnxruntime")
    if ort is None:
        return

    def compute(device: str) -> str:
        kind, _, index = device.partition(":")
        providers: list[Any] = [("CUDAExecutionProvider", {"device_id": index})] if index else []
        if index and hasattr(ort, "preload_dlls"):
            ort.preload_dlls()
        options = ort.SessionOptions()
        options.enable_profiling = True  # the profile says which provider really ran the node
        session = ort.InferenceSession(_MODEL, options, [*providers, "CPUExecutionProvider"])
        ones = importlib.import_module("numpy").ones((2, 2), "float32")
        if session.run(None, {"x": ones})[0].sum() != 8:
            raise ArithmeticError("a matrix product came out wrong")
        with open(session.end_profiling(), encoding="utf-8") as profile:
            used = {event.get("args", {}).get("provider") for event in json.load(profile)}
        return device if f"{kind.upper()}ExecutionProvider" in used else "cpu"

    _step("cpu", compute, "cpu")
    if want_gpu or "CUDAExecutionProvider" in getattr(ort, "get_available_providers", list)():
        for index in range(gpus or 1):
            _step(f"cuda:{index}", compute, f"cuda:{index}")


if __name__ == "__main__":
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(os.path.realpath(__file__))]
    if sys.argv[1] == "import":
        _step("import", _import, sys.argv[2], sys.argv[3:])
        sys.exit()
    if sys.argv[1] == "torch":
        _probe_torch(sys.argv[2] == "gpu")
    else:
        _probe_ort(sys.argv[2] == "gpu", int(sys.argv[3]))
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
        _say(loaded=sorted({line.split(maxsplit=5)[-1].strip() for line in maps if ".so" in line}))
