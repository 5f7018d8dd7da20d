"""``Formal parameter space overflowed (4648 bytes required, max 4096 bytes allowed)``.

From https://github.com/dmlc/gluon-nlp/issues/1384, where MXNet fused a long chain of pointwise
operations into one kernel, with a parameter for each tensor. NVRTC compiles without a GPU.
"""

from __future__ import annotations

import re

from reprogate import Cell, Skip, Stopped, scenario
from reprogate_repros import nvrtc

_BYTES = 4648


@scenario(
    "fused-kernel-params",
    faults=["kernel-parameter-overflow"],
    variants=["sm_80", "sm_70", "sm_60"],
    on_request=["sm_70", "sm_60"],  # sm_60 always fails, and few have such a GPU
    target=False,
    environments={
        "ready-nvrtc-12.0": ["nvidia-cuda-nvrtc-cu12==12.0.140"],
        "ready-nvrtc-12.1": ["nvidia-cuda-nvrtc-cu12==12.1.105"],
    },
)
def fused_kernel_params(cell: Cell) -> str:
    """NVRTC compiles a generated pointwise kernel with 4648 bytes of parameters."""
    library = nvrtc.find()
    if library is None:
        raise Skip("not installed: nvidia-cuda-nvrtc. `reprogate repro` builds an environment.")
    with cell.under_test():
        compiler = nvrtc.Compiler(library)
    architecture = str(cell.variant)
    if not compiler.knows(architecture):
        raise Skip(f"NVRTC {compiler.version} does not know {architecture}")
    log = compiler.errors(_kernel(), architecture)
    if log is not None:
        print(log[-2000:])
        error = re.search(r"(?i)error\s*: (?:error: )?(.*)", log)
        raise Stopped(error[1] if error else log, f"NVRTC {compiler.version}", kind="exit")
    return f"NVRTC {compiler.version} compiled {_BYTES} bytes of parameters for {architecture}"


def _kernel() -> str:
    """Generate a CUDA sum with ``_BYTES`` of parameters, 8 each: length, output and inputs."""
    inputs = [f"in{index}" for index in range(_BYTES // 8 - 2)]
    parameters = ",\n".join(f"const float* {name}" for name in inputs)
    total = "\n".join(f"sum += {name}[i];" for name in inputs)
    return f"""extern "C" __global__ void fused_sum(size_t length, float* out,\n{parameters}) {{
        size_t i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= length) return;
        float sum = 0;
        {total}
        out[i] = sum;
    }}"""
