"""``Formal parameter space overflowed (4648 bytes required, max 4096 bytes allowed)``.

From https://github.com/dmlc/gluon-nlp/issues/1384, where MXNet fused a long chain of pointwise
operations into one kernel, with a parameter for each tensor. NVRTC compiles without a GPU.
"""

from __future__ import annotations

import ctypes
import re
import sys
from pathlib import Path

from reprogate import Cell, Skip, Stopped, scenario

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
    library = _find_nvrtc()
    if library is None:
        raise Skip("not installed: nvidia-cuda-nvrtc. `reprogate repro` builds an environment.")
    with cell.under_test():
        compiler = _Compiler(library)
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


def _find_nvrtc() -> Path | None:
    """Return the newest NVRTC in the first folder of ``sys.path`` that has one."""
    for folder in sys.path:
        found = sorted(Path(folder).glob("nvidia/*/lib/libnvrtc.so.*"), key=lambda path: path.name)
        if found:
            return found[-1]
    return None


class _Compiler:
    """NVIDIA's run-time compiler, from its wheel."""

    def __init__(self, library: Path) -> None:
        # NVRTC opens its built-ins by name, and the wheel's folder is not on the loader's path.
        self._builtins = [ctypes.CDLL(str(b)) for b in library.parent.glob("libnvrtc-builtins.so*")]
        self._library = ctypes.CDLL(str(library))
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        self.version = f"{major.value}.{minor.value}"

    def knows(self, architecture: str) -> bool:
        return "--gpu-architecture" not in (self.errors("", architecture) or "")

    def errors(self, source: str, architecture: str) -> str | None:
        """Compile to machine code, and return the log if that fails."""
        library, program, size = self._library, ctypes.c_void_p(), ctypes.c_size_t()
        library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"k.cu", 0, None, None)
        options = (ctypes.c_char_p * 1)(f"--gpu-architecture={architecture}".encode())
        status = library.nvrtcCompileProgram(program, 1, options)
        library.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value + 1)
        library.nvrtcGetProgramLog(program, log)
        library.nvrtcDestroyProgram(ctypes.byref(program))
        if not status:
            return None
        return log.value.decode(errors="replace") or f"NVRTC status {status}"
