"""Console output in which users' text is never read as markup or control codes."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import IO, cast

from rich.console import Console
from rich.table import Table
from rich.text import Text

from reprogate.messages.text import printable

_INDENT = 11
_QUIET_SECONDS = 3


class _PipeSafeStream:
    """A stream that discards output once a write fails, so `| head` cannot abort the reports."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)


def open_console(stderr: bool = False) -> Console:
    """Make a console that prints strings as they are."""
    file = cast("IO[str]", _PipeSafeStream(sys.stderr if stderr else sys.stdout))
    return Console(file=file, markup=False, emoji=False, highlight=False)


def say(console: Console, text: str, style: str = "") -> None:
    """Print a line that may hold users' text, leaving any wrapping to the terminal."""
    console.print(Text(printable(text), style), soft_wrap=True)


def show_fact(console: Console, label: str, text: str) -> None:
    """Print a labelled paragraph."""
    if not console.is_terminal:
        say(console, f"  {label + ':':<{_INDENT - 2}}" + text.replace("\n", "\n" + " " * _INDENT))
        return
    grid = Table.grid()
    grid.add_column(width=_INDENT, style="dim")
    grid.add_column(overflow="fold")
    grid.add_row(f"  {label}", Text(printable(text)))
    console.print(grid)


def show_command(console: Console, label: str, command: str) -> None:
    """Print a labelled command, never folded: it must survive being copied."""
    say(console, f"  {label + ':' * (not console.is_terminal):<{_INDENT - 3}} {command}")


@contextlib.contextmanager
def stages() -> Iterator[Callable[[str], Callable[[float], None]]]:
    """Show progress on stderr. Yield a function from a stage's name to its progress callback."""
    console, last_line = open_console(stderr=True), time.monotonic()

    def report(name: str, done: float) -> None:
        nonlocal last_line
        if console.is_terminal:
            status.update(Text(f"{name} {done:.0%}"))
        elif time.monotonic() - last_line > _QUIET_SECONDS:
            say(console, f"{name} {done:.0%}")
            last_line = time.monotonic()

    with console.status("reading") as status:
        yield lambda name: functools.partial(report, name)
