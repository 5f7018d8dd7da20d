"""Making sure that nothing a cell started outlives it."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

try:
    import ctypes
except ImportError:  # a Python built without libffi
    ctypes = None  # type: ignore[assignment]

_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE_SECONDS = 10


def adopt_orphans() -> None:
    """Become the parent of descendants whose own parent exits, daemons included. Linux only."""
    if sys.platform == "linux" and ctypes is not None:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants() -> None:
    """Kill and reap every child, and then the orphans that this leaves, until none remains."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        for pid in _children():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def describe_signal(number: int) -> str:
    """Say how a process was killed, in words that are the same on every machine."""
    try:
        name = signal.Signals(number).name
    except ValueError:
        name = f"signal {number}"
    return f"killed by {name}"


def explain_signal(number: int) -> str:
    return {
        int(signal.SIGSEGV): "a segmentation fault in native code",
        int(signal.SIGKILL): "usually the out-of-memory killer",
        int(signal.SIGABRT): "native code aborted",
        int(signal.SIGILL): "an instruction that this CPU lacks",
    }.get(number, "")


def out_of_memory_kills() -> int:
    """Count the processes of this container that the kernel has killed for want of memory."""
    for counters in ("memory.events", "memory/memory.oom_control"):  # cgroup v2, then v1
        with contextlib.suppress(OSError, ValueError):
            words = Path("/sys/fs/cgroup", counters).read_text().split()
            return int(words[words.index("oom_kill") + 1])
    return 0


def _children() -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.parent.name))
    return children
