"""Reading Python tracebacks from a log, as Python, IPython, pytest and rich print them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from reprogate.causes.libraries import KNOWN
from reprogate.runtime.final_error import PYTHON_CHAIN

PYTHON = "python"  # the ``library`` of a frame in Python itself, or in the observer
_LONGEST_LINE = 2000
_FILE = r"(?P<file>[^\"\[\]]+?\.(?:pyx?|pyi|ipynb))"
_FUNCTION = r"(?P<function>[\w.<>]+)"
_FRAMES = [
    re.compile(pattern)
    for pattern in (
        rf'\W*File "(?P<file>[^"]+)", line (?P<line>\d{{1,9}})(?:, in {_FUNCTION})?',
        rf"\s*File \[?{_FILE}:(?P<line>\d{{1,9}})(?:\]\(\S+\))?(?:, in {_FUNCTION})?",
        r"\s*(?P<file>(?:Cell|Input) In ?\[\d*\]),? (?:line (?P<line>\d{1,9}))?",
        r"\s*\[?(?P<file><(?:ipython-input|command)-[\w-]+>)(?:\]\(\S+\))? in ",
        rf"\s*\[?{_FILE}(?:\]\(\S+\))? in {_FUNCTION}",
        rf"\s*{_FILE}:(?P<line>\d{{1,9}}):? (?:in {_FUNCTION}|\w+Error$|$)",
    )
]
_MARKED = re.compile(r"\s*(?:-+>|❱) *(?P<line>\d{1,9})[ │]*(?P<source>.*)")
_ERROR = re.compile(
    r"(?!\s*(?:-+> *)?\d+ +(?:except|raise|#)|\s+(?:except|raise) )"  # not a line of source
    r"(?:.{0,120}?(?P<error>\b[A-Za-z_][\w.]{0,80}(?:Error|Exception|NotFound|Conflict): .*)"
    r"|(?P<bare>Exception: .*|[\w.]+Error$"
    # People paste the message, and leave out the error's type.
    r"|.{0,200}(?i:has no attribute|unexpected keyword|No module named|cannot import name).*))"
)
_CODE_FILE = re.compile(r"\.(?:py[xi]?|ipynb)(?:#|$)|^(?:Cell|Input) In|^<(?:ipython|command)-")
_TYPED = re.compile(r"(?:\w+\.)*[A-Z]\w*: ")
_STARTS = re.compile(r"Traceback \(most recent")
_INSTALLED = re.compile(r"(?:site|dist)-packages/(?:[^/]+\.egg/)?(\w+)")
_STANDARD = re.compile(r"(?i)^<frozen |/lib/python[\d.]+/|python[\d.]*/lib/|/envs/[^/]+/lib/")
_OBSERVER = "/reprogate/runtime/"


@dataclass(frozen=True)
class TracebackFrame:
    """One frame. ``library`` is its top-level module, or ``None`` in the user's own code."""

    file: str
    line: int | None
    function: str
    source: str
    library: str | None

    @property
    def code(self) -> str:
        """What it shows of the program's code. With no source, the next line may be an error's."""
        if not _CODE_FILE.search(self.file):  # a parser names the file of data that it read
            return self.function
        has_source = not _TYPED.match(self.source)
        name = re.split(r"-packages[/\\]" if self.library else r"[/\\]", self.file)[-1]
        return f"{name} {self.function} {self.source * has_source}"


@dataclass(frozen=True)
class Traceback:
    error: str
    calls: Sequence[TracebackFrame]  # innermost last
    at: int = 0  # the index of the error's line
    wraps_the_last: bool = False  # it was raised from the error above it, or while handling that


def tracebacks(lines: Sequence[str]) -> Iterator[Traceback]:
    """Yield each error with the frames above it. An error may come with none."""
    calls: list[TracebackFrame] = []
    source_follows = wraps = False
    for at, whole in enumerate(lines):
        line = whole[:_LONGEST_LINE]
        if _STARTS.search(line):
            calls = []
        elif PYTHON_CHAIN.match(line):
            wraps = True
        elif error := _ERROR.match(line):
            yield Traceback((error["error"] or error["bare"]).strip(" `"), calls, at, wraps)
            calls, wraps = [], False
        elif call := _call(line):
            calls.append(call)
            source_follows = True
            continue
        elif calls and (marked := _MARKED.match(line)):
            calls[-1] = replace(calls[-1], line=int(marked["line"]), source=marked["source"])
        elif calls and source_follows and not line.lstrip()[:1].isdigit():
            calls[-1] = replace(calls[-1], source=line.strip())
        source_follows = False


def library_of(file: str) -> str | None:
    """Return the top-level module of an installed file, going by its path alone."""
    path = re.sub(r"\\+", "/", file)
    if _OBSERVER in path:
        return PYTHON
    if installed := _INSTALLED.findall(path):
        return str(installed[-1])
    if _STANDARD.search(path):
        return PYTHON
    # A checkout of a well-known library, or a path that was shortened. Its examples are scripts.
    folders = path.split("/")[:-1]
    checkout = re.search(r"/(\w+)/(?:src/)?\1/|/src/(\w+)/|^(?:\.\.\./)?(\w+)/.*\.pyx$", path)
    name = next(filter(None, checkout.groups())) if checkout else None
    return name if name in KNOWN and not {"examples", "tests", "scripts"} & {*folders} else None


def _call(line: str) -> TracebackFrame | None:
    if not (".py" in line or "File" in line or "In" in line or "<" in line):
        return None
    found = next(filter(None, (pattern.match(line) for pattern in _FRAMES)), None)
    if found is None:
        return None
    parts = found.groupdict()
    number = int(parts["line"]) if parts.get("line") else None
    file = parts["file"].strip()
    return TracebackFrame(file, number, parts.get("function") or "", "", library_of(file))
