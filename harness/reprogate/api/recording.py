"""A recording: how a program ended, what it printed, and the events of each of its processes.

A process's events are lines of JSON, of three kinds:

    ["site", NUMBER, EVENT CLASS, STACK]    comes before the site's first event
    [NUMBER, FIELDS]                        an event at that site
    ["rank", RANK]                          holds for the whole process
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from reprogate.api.digests import Digests
from reprogate.api.events import Event, Stack, StackFrame
from reprogate.api.findings import Finding, Where
from reprogate.api.stops import Stopped

_Event = TypeVar("_Event", bound=Event)
_Derived = TypeVar("_Derived")


@dataclass
class Process:
    """One Python process of a program. ``lines`` reads its events anew, since they may be many."""

    id: int
    lines: Callable[[], Iterable[str]]

    @functools.cached_property
    def rank(self) -> int | None:
        """Its rank in a distributed job."""
        rank = None
        for line in self.lines():
            if line.startswith('["rank"'):
                rank = json.loads(line)[1]
        return rank

    def events(self, *kinds: type[_Event]) -> Iterator[_Event]:
        """Yield its events of these classes, in order."""
        by_name = {f"{kind.__module__}.{kind.__qualname__}": kind for kind in kinds}
        sites: dict[str, tuple[type[_Event], Stack]] = {}
        for line in self.lines():
            head = line[1 : line.find(",")]
            if head == '"site"':
                _, number, name, frames = json.loads(line)
                if name in by_name:
                    sites[str(number)] = by_name[name], tuple(StackFrame(*f) for f in frames)
            elif head in sites:
                kind, stack = sites[head]
                event = object.__new__(kind)
                vars(event).update(
                    json.loads(line)[1], process=self.id, rank=self.rank, stack=stack
                )
                yield event


@dataclass(frozen=True)
class DataFile:
    """The first rows of a file that the program read. They are in memory, and in no event."""

    path: str
    texts: Sequence[Sequence[str | None]]  # each column that may be text
    columns: Sequence[Sequence[str | None]] = ()  # each that may be labels, the likeliest first
    is_partial: bool = False  # it has more rows
    # Where each of those is among the file's columns. One-hot labels are in several.
    text_places: Sequence[int] = ()
    column_places: Sequence[Sequence[int]] = ()


def _nowhere(stack: Stack) -> None:
    return None


@dataclass(frozen=True)
class Recording:
    """One run of a program. ``stop`` is ``None`` if it succeeded."""

    stop: Stopped | None = None
    losses: Sequence[float] = ()  # a NaN, if it printed one
    output: str = ""  # the end of each stream
    frames: Sequence[tuple[str, int]] = ()  # the stack of its error
    code: int | None = None  # negative for a signal, and None if it was given up
    processes: Sequence[Process] = ()  # if it was observed; in the order in which they ended
    where: Callable[[Stack], Where | None] = _nowhere  # finds the user's own line in a stack
    # For the detectors of a whole run:
    digests: Digests = field(default_factory=lambda: Digests(""))  # as its adapters had them
    data: Sequence[DataFile] = ()
    printed: str = ""  # both streams: of a long output, the start and the end
    locate: Callable[[str], str] = str  # finds a file that it wrote, as in a workspace
    # For the detectors of a failure:
    suspects: Sequence[Finding] = ()  # what its output points to, the likeliest first
    classes: int | None = None  # in the data that it read, if that is known
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def derive(self, make: Callable[[Recording], _Derived]) -> _Derived:
        """Return ``make(self)``, which is called once however many detectors ask."""
        if make not in self._derived:
            self._derived[make] = make(self)
        derived: _Derived = self._derived[make]
        return derived

    def events(self, *kinds: type[_Event]) -> Iterator[_Event]:
        """Yield the events of these classes, process by process."""
        for process in self.processes:
            yield from process.events(*kinds)

    def finding(
        self, fault: str, message: str, evidence: str, stack: Stack, **more: Any
    ) -> Finding:
        """Make a finding at the user's line in ``stack``. Numbers belong in ``evidence``."""
        return Finding(fault, message, evidence=[evidence], where=self.where(stack), **more)
