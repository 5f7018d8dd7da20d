"""Finding and ending the processes below this one, daemons included.

Only keepers and workers do this. They have just the standard library, so psutil cannot serve.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE_SECONDS = 10


def adopt_orphans() -> None:
    """Become the parent of descendants whose own parent exits. Linux only."""
    with contextlib.suppress(ImportError):  # a Python built without libffi
        import ctypes

        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[int]:
    """List the processes below this one, parents first."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.get(pid, ())
    return found[1:]


def send(pid: int, number: int) -> None:
    """Send a signal to a process, or to the group ``-pid``, unless it has gone."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def any_left() -> bool:
    """Reap the children that have ended, and say whether any remains."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def kill_descendants() -> None:
    """Kill and reap every descendant, also those that are started meanwhile."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any_left() and time.monotonic() < deadline:
        for pid in descendants():
            send(pid, signal.SIGKILL)
        time.sleep(0.002)


def wait_while_writing(quiet_seconds: float, most_seconds: float) -> None:
    """Wait for the descendants to end, until they have written nothing for ``quiet_seconds``."""
    started = active = time.monotonic()
    written = None
    while any_left() and time.monotonic() < min(active + quiet_seconds, started + most_seconds):
        before, written = written, [_bytes_written(pid) for pid in descendants()]
        if written != before:
            active = time.monotonic()
        time.sleep(0.05)


def _bytes_written(pid: int) -> bytes:
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/io", "rb") as file:
        return file.read().split()[3]
    return b""
