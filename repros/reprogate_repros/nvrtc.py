"""NVIDIA's run-time compiler, from its wheel."""

from __future__ import annotations

import sys
from pathlib import Path


def find() -> Path | None:
    """Give the newest NVRTC in the first folder of ``sys.path`` that has one."""
    for folder in sys.path:
        found = sorted(Path(folder).glob("nvidia/*/lib/libnvrtc.so.*"), key=lambda path: path.name)
        if found:
            return found[-1]
    return None


class Compiler:
    def __init__(self, library: Path) -> None:
        import ctypes

        # NVRTC opens its built-ins by name, and the wheel's folder is not on the loader's path.
        self._builtins = [ctypes.CDLL(str(b)) for b in library.parent.glob("libnvrtc-builtins.so*")]
        self._library = ctypes.CDLL(str(library))
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        self.version = f"{major.value}.{minor.value}"

    def knows(self, architecture: str) -> bool:
        return "--gpu-architecture" not in (self.errors("", architecture) or "")

    def errors(self, source: str, architecture: str) -> str | None:
        """Compile to machine code, and give the log if that fails."""
        import ctypes

        library, program, size = self._library, ctypes.c_void_p(), ctypes.c_size_t()
        library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"k.cu", 0, None, None)
        options = (ctypes.c_char_p * 1)(f"--gpu-architecture={architecture}".encode())
        status = library.nvrtcCompileProgram(program, 1, options)
        library.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value + 1)
        library.nvrtcGetProgramLog(program, log)
        library.nvrtcDestroyProgram(ctypes.byref(program))
        return log.value.decode(errors="replace") or f"NVRTC status {status}" if status else None
