"""Asking the CUDA driver itself, so that the answers are true for any framework.

As a script, it prints what the driver shows. The driver applies ``CUDA_VISIBLE_DEVICES``.
"""

from __future__ import annotations

import json
import os
from typing import Any

DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_COMPUTE_CAPABILITY = (75, 76)  # the attributes for its major and its minor number


def busy_gpus() -> dict[int, str | None]:
    """Synchronise each GPU that this process has used, and map its ordinal to any error.

    Kernels run after their launch has returned, so an error may not have been raised yet.
    """
    import ctypes

    try:
        driver: Any = ctypes.CDLL(DRIVER, os.RTLD_NOLOAD)
    except OSError:
        return {}
    used: dict[int, str | None] = {}
    for ordinal, device in enumerate(_devices(driver)):
        flags, active, context = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
        if not active.value:
            continue
        code = driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        if not code:
            driver.cuCtxPushCurrent_v2(context)
            code = driver.cuCtxSynchronize()
            driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        used[ordinal] = _error_text(driver, code) if code else None
    return used


def _devices(driver: Any) -> list[int]:
    import ctypes

    count, device = ctypes.c_int(0), ctypes.c_int(0)
    driver.cuDeviceGetCount(ctypes.byref(count))  # it stays 0 until someone has called cuInit
    found = []
    for ordinal in range(count.value):
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        found.append(device.value)
    return found


def describe_driver() -> dict[str, Any]:
    """Start CUDA, and return the newest CUDA that it runs, its GPUs in its order, and any error."""
    import ctypes

    try:
        driver: Any = ctypes.CDLL(DRIVER)
    except OSError as error:
        return {"cuda": None, "gpus": [], "code": None, "problem": str(error)}
    version, code = ctypes.c_int(0), driver.cuInit(0)
    if hasattr(driver, "cuDriverGetVersion"):
        driver.cuDriverGetVersion(ctypes.byref(version))
    devices = [] if code else _devices(driver)
    return {
        "cuda": version.value // 1000 or None,
        "gpus": [_describe_gpu(driver, *each) for each in enumerate(devices)],
        "code": code,
        "problem": f"cuInit gives error {code}, {_error_text(driver, code)}" if code else "",
    }


def _describe_gpu(driver: Any, ordinal: int, device: int) -> tuple[str, str, int]:
    """Return a GPU's name, its id as ``CUDA_VISIBLE_DEVICES`` takes it, and its architecture."""
    import ctypes
    import uuid

    name, ids, digits = ctypes.create_string_buffer(256), [], []
    if hasattr(driver, "cuDeviceGetName"):
        driver.cuDeviceGetName(name, len(name), device)
    # For a MIG instance, the first gives its parent GPU and the second the instance.
    for function in ("cuDeviceGetUuid", "cuDeviceGetUuid_v2"):
        raw = ctypes.create_string_buffer(16)
        if hasattr(driver, function) and getattr(driver, function)(raw, device) == 0:
            ids.append(uuid.UUID(bytes=raw.raw))
    for attribute in _COMPUTE_CAPABILITY:
        value = ctypes.c_int(0)
        if hasattr(driver, "cuDeviceGetAttribute"):
            driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
        digits.append(value.value)
    id = f"{'GPU' if ids[0] == ids[-1] else 'MIG'}-{ids[-1]}" if ids else str(ordinal)
    return name.value.decode(errors="replace"), id, 10 * digits[0] + digits[1]


def _error_text(driver: Any, code: int) -> str:
    import ctypes

    text = ctypes.c_char_p()
    if hasattr(driver, "cuGetErrorString"):
        driver.cuGetErrorString(code, ctypes.byref(text))
    return (text.value or b"code %d" % code).decode()


if __name__ == "__main__":
    print(json.dumps(describe_driver()))
