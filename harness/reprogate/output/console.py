"""Console output in which users' text is never read as markup or control codes."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, cast

from reprogate.text import printable

if TYPE_CHECKING:
    import rich.console

_INDENT = 11
_FORCING = ("FORCE_COLOR", "TTY_COMPATIBLE")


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


class Console:
    """An output stream. Only a terminal needs rich, which is slow to import."""

    def __init__(self, file: IO[str]) -> None:
        self.file = file
        may_be = file.isatty() or any(name in os.environ for name in _FORCING)
        self.is_terminal = may_be and self.rich.is_terminal

    @functools.cached_property
    def rich(self) -> "rich.console.Console":
        import rich.console

        return rich.console.Console(file=self.file, markup=False, emoji=False, highlight=False)


def open_console(stderr: bool = False) -> Console:
    """Make a console that prints strings as they are."""
    return Console(cast("IO[str]", _PipeSafeStream(sys.stderr if stderr else sys.stdout)))


def say(console: Console, text: str = "", style: str = "") -> None:
    """Print a line that may hold users' text, leaving any wrapping to the terminal."""
    if console.is_terminal:
        console.rich.print(printable(text), style=style or None, soft_wrap=True)
    else:
        console.file.write(printable(text) + "\n")


def show_fact(console: Console, label: str, text: str) -> None:
    """Print a labelled paragraph."""
    indent = max(_INDENT, len(f"  {label}: "))
    if not console.is_terminal:
        say(console, f"  {label + ':':<{indent - 2}}" + text.replace("\n", "\n" + " " * indent))
        return
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid()
    grid.add_column(width=indent, style="dim")
    grid.add_column(overflow="fold")
    grid.add_row(f"  {label}", Text(printable(text)))
    console.rich.print(grid)


def show_command(console: Console, label: str, command: str) -> None:
    """Print a labelled command, never folded: it must survive being copied."""
    say(console, f"  {label + ':' * (not console.is_terminal):<{_INDENT - 3}} {command}")


@contextlib.contextmanager
def status(doing: str) -> Iterator[Callable[[str], None]]:
    """Show on a terminal what is being done, and nothing in a pipe. Yield a way to update it."""
    console = open_console(stderr=True)
    if not console.is_terminal:
        yield lambda doing: None
        return
    from rich.text import Text

    with console.rich.status(Text(doing)) as shown:
        yield lambda doing: shown.update(Text(printable(doing)))
