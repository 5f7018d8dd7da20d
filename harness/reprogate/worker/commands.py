"""Running a command to its end and saying how it ended."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reprogate.api.stops import Stopped, Unjudged
from reprogate.worker import processes
from reprogate.worker.final_error import final_error
from reprogate.worker.nan_loss import NanWatch
from reprogate.worker.output import Tail, pump

_KEPT_BYTES = 64 * 1024
# A shell reports its child's fatal signal as 128 plus the signal's number.
_FATAL = ("SIGSEGV", "SIGKILL", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTERM", "SIGTRAP")
_RELAYED = {128 + each: int(each) for each in signal.Signals if each.name in _FATAL}


@dataclass(frozen=True)
class Ending:
    """How a command ended. ``stop`` is ``None`` if it succeeded."""

    stop: Stopped | None
    losses: Sequence[float]  # a NaN, if it printed one
    output: str  # the end of each stream


class _Stream:
    def __init__(self, echo: bool) -> None:
        self.tail = Tail(_KEPT_BYTES)
        self.watch = NanWatch()
        self._echo = echo

    def add(self, chunk: bytes) -> None:
        self.tail.add(chunk)
        self.watch.add(chunk)
        if self._echo:
            sys.stderr.buffer.write(chunk)


def run_command(
    command: Sequence[str],
    folder: Path,
    environ: Mapping[str, str],
    echo: bool = False,
    give_up: Callable[[], bool] | None = None,
) -> Ending:
    """Run without a shell, keeping only the end of its output, however much it prints.

    With ``give_up`` it gets its own process group, killed when it ends or ``give_up`` says so.
    """
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=give_up is not None,
        )
    except OSError as error:
        raise Unjudged(
            f"cannot run {command[0]!r}: {error.strerror}. Check the command and PATH."
        ) from error
    out, err = _Stream(echo), _Stream(echo)
    with process:
        assert process.stdout and process.stderr
        sinks = {process.stdout.fileno(): out.add, process.stderr.fileno(): err.add}
        try:
            pump(sinks, lambda: process.poll() is not None or bool(give_up and give_up()))
            code = process.returncode
        finally:
            if give_up is not None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    stdout, stderr = out.tail.text(), err.tail.text()
    return Ending(
        _stop(code, stderr, stdout), out.watch.losses + err.watch.losses, f"{stdout}\n{stderr}"
    )


def _stop(code: int | None, stderr: str, stdout: str) -> Stopped | None:
    if code is None:
        return Stopped("did not finish", kind="timeout")
    if code == 0:
        return None
    error = final_error(stderr, stdout)
    number = -code if code < 0 else _RELAYED.get(code)
    # .NET and C++ end an unhandled exception by aborting: the exception is what happened.
    if number == signal.SIGABRT and error and error.is_exception:
        number = None
    number = number or (error.child_signal if error else None)
    if number is not None:
        detail = processes.explain_signal(number)
        return Stopped(processes.describe_signal(number), detail, kind="signal")
    if error is None:
        return Stopped(f"exited with code {code} and no message", kind="exit")
    if error.is_exception:
        return Stopped(error.message)
    return Stopped(error.message, kind="exit" if code == 1 else f"exit code {code}")
