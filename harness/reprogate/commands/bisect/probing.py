"""Running a search's probes, each once: they are saved, so that the search can resume."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reprogate.api.checks import Survey
from reprogate.commands.bisect.judging import Probe
from reprogate.commands.bisect.subjects import Subject
from reprogate.envs.indexes import Indexes
from reprogate.envs.installer import Unreachable
from reprogate.envs.layers import Change, layer
from reprogate.errors import Unavailable
from reprogate.project.journal import Journal
from reprogate.runtime.redaction import redact


@dataclass
class Prober:
    """``tell`` shows each step's result, what was tried, and the detail."""

    subject: Subject
    held: Survey
    root: Path
    indexes: Indexes
    journal: Journal[dict[str, Probe]]
    tell: Callable[[str, str, str], None]
    asked: set[str] = field(default_factory=set)
    reruns: int = 0

    def probe(self, change: Change, version: str = "", only: Sequence[str] = ()) -> Probe:
        """Try a change. ``version`` is that of the one package under test, if there is one."""
        key = ascii(change)
        self.asked.add(key)
        if key not in self.journal.entries:
            self.journal.entries[key] = self._run(change, version, only)
            self.journal.save()
        return self.journal.entries[key]

    def repeat(
        self, change: Change, version: str, only: Sequence[str]
    ) -> Generator[Probe, None, None]:
        """Yield the results of further runs on a change, in a venv that is built anew."""
        with layer(change, self.held, self.root, self.indexes) as made:
            while True:
                self.reruns += 1
                yield Probe(seen=self.subject.observe(made, version, only))

    def _run(self, change: Change, version: str, only: Sequence[str]) -> Probe:
        try:
            with layer(change, self.held, self.root, self.indexes) as made:
                seen = self.subject.observe(made, version, only)
        except Unreachable:
            raise
        except Unavailable as error:
            return Probe(not_installed=redact(str(error)))
        return Probe(
            seen=seen,
            packages=made.packages,
            requires=made.requires,
            conflicts=made.conflicts,
            objections=made.objections,
        )
