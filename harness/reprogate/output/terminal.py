"""Any report on a terminal or in a pipe. Users' text is never read as markup or control codes."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TYPE_CHECKING, cast

from reprogate.project.report import Fact, Grid, Note, Section, Style
from reprogate.text import for_terminal

if TYPE_CHECKING:
    import rich.console

_LABEL_WIDTH = 9
_FORCING = ("FORCE_COLOR", "TTY_COMPATIBLE")
_COLOURS: dict[Style, str] = {
    "plain": "",
    "code": "",
    "good": "green",
    "warning": "yellow",
    "bad": "bold red",
    "broken": "bold magenta",
    "quiet": "dim",
}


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
    """Standard output or error. Only a terminal needs rich, which is slow to import."""

    def __init__(self, stderr: bool = False) -> None:
        self.file = cast("IO[str]", _PipeSafeStream(sys.stderr if stderr else sys.stdout))
        may_be = self.file.isatty() or any(name in os.environ for name in _FORCING)
        self.is_terminal = may_be and self.rich.is_terminal

    @functools.cached_property
    def rich(self) -> "rich.console.Console":
        import rich.console

        return rich.console.Console(file=self.file, markup=False, emoji=False, highlight=False)

    def say(self, text: str = "", style: Style = "plain", bold: bool = False) -> None:
        """Print a line that may hold users' text, leaving any wrapping to the terminal."""
        if self.is_terminal:
            colour = f"bold {_COLOURS[style]}" if bold else _COLOURS[style]
            self.rich.print(for_terminal(text), style=colour or None, soft_wrap=True)
        else:
            self.file.write(for_terminal(text) + "\n")

    def show(self, sections: Iterable[Section]) -> None:
        """Print sections, with a blank line between them."""
        for index, section in enumerate(sections):
            if index and (section.title or section.parts):
                self.say()
            self._section(section, "")

    def _section(self, section: Section, indent: str) -> None:
        if section.title:
            for subject in section.subjects or [""]:
                self.say(f"{indent}{section.title} {subject}".rstrip(), section.style, bold=True)
            indent += "  "
        for part in section.parts:
            if isinstance(part, Section):
                self._section(part, indent)
            elif isinstance(part, Grid):
                self._grid(part, indent)
            elif isinstance(part, Note):
                self.say(indent + part.text, part.style)
            else:
                self._fact(part, indent)

    def _fact(self, fact: Fact, indent: str) -> None:
        text = fact.text if isinstance(fact.text, str) else ", ".join(fact.text)
        label = f"{fact.label} " if self.is_terminal else f"{fact.label}: "
        margin = indent + label.ljust(_LABEL_WIDTH)
        if fact.kind == "command" or not self.is_terminal:
            self.say(margin + text.replace("\n", "\n" + " " * len(margin)))
            return
        from rich.table import Table
        from rich.text import Text

        table = Table.grid()
        table.add_column(width=len(margin), style="dim")
        table.add_column(overflow="fold")
        table.add_row(margin, Text(for_terminal(text)))
        self.rich.print(table)

    def _grid(self, grid: Grid, indent: str) -> None:
        if not self.is_terminal:
            rows = [grid.headings, *([note.text for note in row] for row in grid.rows)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                self.say(indent + "  ".join(map(str.ljust, row, widths)).rstrip())
            return
        from rich import box
        from rich.padding import Padding
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in grid.headings:
            table.add_column(Text(for_terminal(heading)), overflow="fold")
        for notes in grid.rows:
            table.add_row(*(Text(for_terminal(n.text), _COLOURS[n.style]) for n in notes))
        self.rich.print(Padding.indent(table, len(indent)))


def tell(line: str = "", style: Style = "plain") -> None:
    """Print a line about progress, on standard error."""
    Console(stderr=True).say(line, style)  # a new one each time: `status` replaces the stream


@contextlib.contextmanager
def status(doing: str) -> Iterator[Callable[[str], None]]:
    """Show on a terminal what is being done, and nothing in a pipe. Yield a way to update it."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda doing: None
        return
    from rich.text import Text

    with console.rich.status(Text(doing)) as shown:
        yield lambda doing: shown.update(Text(for_terminal(doing)))
