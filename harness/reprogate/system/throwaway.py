"""Calling a program's own code in a fork whose effects reach neither the program nor its files."""

from __future__ import annotations

import _thread
import builtins
import contextlib
import gc
import io
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

_FORBIDDEN = ("os.", "shutil.", "socket.", "subprocess.")  # the starts of audit events
_HARMLESS = ("os.listdir", "os.scandir", "os.putenv", "os.unsetenv")
_forking: set[int] = set()  # the threads that are making such a fork


class NoAnswer(Exception):
    """The fork could not be made, crashed or ran out of time. The message says which."""


def is_forking() -> bool:
    """Tell a handler of ``os.register_at_fork`` whether the new process is a throwaway."""
    return _thread.get_ident() in _forking


def call_in_fork(function: Callable[[], Any], seconds: int) -> Any:
    """Return the function's result, which must be JSON. This process waits meanwhile."""
    if sys.platform != "linux":
        raise NoAnswer("it needs Linux")
    reader, writer = os.pipe()
    with open(reader, "rb") as answers:
        # No handler of the program's may run in the fork, nor be run for the fork's end.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            _forking.add(_thread.get_ident())
            pid = os.fork()
            if not pid:
                _answer(function, seconds, writer)
        except OSError as error:
            raise NoAnswer(f"the process could not be forked: {error.strerror}") from None
        finally:
            _forking.discard(_thread.get_ident())
            os.close(writer)
            signal.pthread_sigmask(signal.SIG_SETMASK, {*mask, signal.SIGCHLD})
        try:
            answer = answers.readline()
        finally:
            with contextlib.suppress(OSError):  # the program may have reaped it
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            pending = signal.sigtimedwait([signal.SIGCHLD], 0)
            if pending and pending.si_pid != pid:
                os.kill(os.getpid(), signal.SIGCHLD)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if not answer.endswith(b"\n"):
        raise NoAnswer(f"it wrote to shared memory, crashed or took over {seconds} s")
    return json.loads(answer)


def _answer(function: Callable[[], Any], seconds: int, writer: int) -> None:
    try:
        gc.disable()  # finalizers would run twice
        _cut_off(writer)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM, signal.SIGSEGV])
        os.write(writer, json.dumps(function()).encode() + b"\n")
    finally:
        os._exit(0)


def _cut_off(kept: int) -> None:
    """Lead what is open nowhere, let nothing be opened, and make shared memory read-only."""
    import ctypes
    import mmap
    import resource

    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGSEGV, libc._exit)  # so that no core is dumped
    with open("/proc/self/maps", "rb") as maps:
        shared = [line.split()[0] for line in maps if line.split()[1] == b"rw-s"]
    for addresses in shared:
        start, end = (int(each, 16) for each in addresses.split(b"-"))
        libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor != kept:
            os.dup2(nowhere, descriptor)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
    sys.addaudithook(_refuse)
    sys.stdout = sys.stderr = io.StringIO()
    builtins.open = io.open = _open_in_memory  # type: ignore[assignment]


def _refuse(event: str, _: object) -> None:
    if event.startswith(_FORBIDDEN) and event not in _HARMLESS:
        raise PermissionError(f"{event} is not allowed here")


def _open_in_memory(file: object, mode: str = "r", *_: object, **__: object) -> io.IOBase:
    """Let code that keeps a log go on."""
    if "r" in mode:
        raise PermissionError("no file can be read here")
    return io.BytesIO() if "b" in mode else io.StringIO()
