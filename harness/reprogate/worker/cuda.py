"""Asking the CUDA driver itself, so that the answers hold for any framework.

As a script, it prints the UUID of each GPU. The driver applies ``CUDA_VISIBLE_DEVICES``.
"""

from __future__ import annotations

import json
import os
from typing import Any

_DRIVER = "libcuda.so.1"


def busy_gpus() -> dict[int, str | None]:
    """Synchronise each GPU that this process has used, and map its ordinal to any error.

    Kernels run after their launch has returned, so an error may not have been raised yet.
    """
    import ctypes

    try:
        driver: Any = ctypes.CDLL(_DRIVER, os.RTLD_NOLOAD)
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
        text = ctypes.c_char_p()
        driver.cuGetErrorString(code, ctypes.byref(text))
        used[ordinal] = (text.value or b"code %d" % code).decode() if code else None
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


def _uuids() -> list[str]:
    import ctypes
    import uuid

    driver = ctypes.CDLL(_DRIVER)
    count, raw = ctypes.c_int(0), ctypes.create_string_buffer(16)
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    if not hasattr(driver, "cuDeviceGetUuid"):
        return [str(ordinal) for ordinal in range(count.value)]
    names = []
    for device in _devices(driver):
        driver.cuDeviceGetUuid(raw, device)
        names.append(f"GPU-{uuid.UUID(bytes=raw.raw)}")
    return names


if __name__ == "__main__":
    print(json.dumps(_uuids()))
