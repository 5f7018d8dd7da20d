"""Signals: their names and meanings, time limits, and ending by one."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
from collections.abc import Iterator
from typing import NoReturn


def _named(*names: str) -> list[int]:
    return [int(each) for each in signal.Signals if each.name in names]


STOPPING = _named("SIGINT", "SIGTERM", "SIGHUP")
RELAYED = [*STOPPING, *_named("SIGQUIT", "SIGUSR1", "SIGUSR2")]  # schedulers warn with the last two
ABORT = int(signal.SIGABRT)
# A shell reports its child's fatal signal as 128 plus the signal's number.
_FATAL = ("SIGSEGV", "SIGKILL", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTERM", "SIGTRAP")
_BY_SHELL_CODE = {128 + each: each for each in _named(*_FATAL)}
_MEANINGS = {
    "SIGSEGV": "a segmentation fault in native code",
    "SIGKILL": "usually the out-of-memory killer",
    "SIGABRT": "native code aborted",
    "SIGILL": "an instruction that this CPU lacks",
}


def fatal_signal(code: int) -> int | None:
    """Return the signal behind an exit code, if there is one."""
    return -code if code < 0 else _BY_SHELL_CODE.get(code)


def describe_signal(number: int) -> tuple[str, str]:
    """Say how a process was killed, in the same words on every machine, and what that means."""
    try:
        name = signal.Signals(number).name
    except ValueError:
        name = f"signal {number}"
    return f"killed by {name}", _MEANINGS.get(name, "")


def out_of_memory_kills() -> int:
    """Count the processes of this container that the kernel has killed for want of memory."""
    for counters in ("memory.events", "memory/memory.oom_control"):  # cgroup v2, then v1
        with contextlib.suppress(OSError, ValueError), open(f"/sys/fs/cgroup/{counters}") as file:
            words = file.read().split()
            return int(words[words.index("oom_kill") + 1])
    return 0


def offer_to_oom_killer() -> None:
    """Have the kernel pick this process and its children first, when memory runs out."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")


def dump_stack_on_request(wanted: bool) -> None:
    """Choose whether this process prints its stack at ``ProcessTree.ask_for_stacks``."""
    if wanted:
        faulthandler.register(signal.SIGUSR2, 2)
    else:
        faulthandler.unregister(signal.SIGUSR2)


def interrupt_on_stopping_signals() -> None:
    """Raise ``KeyboardInterrupt`` at the first one. A second must not break into the clean-up."""

    def interrupt(*_: object) -> NoReturn:
        for each in STOPPING:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    for each in STOPPING:
        if each in _named("SIGINT") or signal.getsignal(each) != signal.SIG_IGN:  # respect nohup
            signal.signal(each, interrupt)


@contextlib.contextmanager
def time_limit(seconds: float, error: type[BaseException] | None = None) -> Iterator[None]:
    """Raise ``error`` in a block that takes longer. Without one, the process is killed."""

    def stop(*_: object) -> NoReturn:
        assert error
        raise error

    before = signal.signal(signal.SIGALRM, stop if error else signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before or signal.SIG_DFL)


@contextlib.contextmanager
def caught() -> Iterator[list[int]]:
    """Yield a list that gains each signal that is meant for a command, in place of its effect."""
    numbers: list[int] = []
    heeded = [each for each in RELAYED if signal.getsignal(each) != signal.SIG_IGN]
    before = {
        each: signal.signal(each, lambda number, _: numbers.append(number)) for each in heeded
    }
    try:
        yield numbers
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def end_with(code: int) -> NoReturn:
    """End this process as another one ended: with its exit code, or by its signal."""
    import resource

    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
