"""Running the command again in a temporary environment, with some packages changed."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from reprogate.api.checks import Survey
from reprogate.causes.engine import explain_failure
from reprogate.causes.sameness import Failure, same_failure
from reprogate.causes.signature import signature
from reprogate.commands.diagnose.candidates import suspects
from reprogate.commands.diagnose.observed_run import ObservedRun, observed
from reprogate.commands.diagnose.report import Attempt
from reprogate.envs.indexes import Indexes
from reprogate.envs.installer import Unreachable
from reprogate.envs.layers import Change, layer
from reprogate.errors import Unavailable
from reprogate.project.journal import Journal
from reprogate.project.plugins import Catalogue
from reprogate.runtime.redaction import redact
from reprogate.text import one_line


class Outcome(BaseModel):
    attempt: Attempt
    suspects: dict[str, str] = {}  # of the failure that it met in place of the first one
    used_layer: bool = True


@dataclass
class Attempts:
    """Tries sets of pins, each once: they are saved, so that a search can resume."""

    first: ObservedRun
    held: Survey
    indexes: Indexes
    catalogue: Catalogue
    writable: Sequence[str]
    journal: Journal[dict[str, Outcome]]
    tried: list[Attempt]
    tell: Callable[[Attempt], None]
    running: list[str] | None = None  # the pins under which the command is running now

    def run(self, versions: Mapping[str, str], stays: Sequence[str] = ()) -> Outcome:
        """Try these releases. Other packages move as they require, unless in ``stays``."""
        pins = {name: f"{name}=={version}" for name, version in versions.items()}
        key = " ".join([*sorted(pins.values()), *stays])
        if key not in self.journal.entries:
            self.journal.entries[key] = self._run(pins, stays)
            self.journal.save()
        outcome = self.journal.entries[key]
        if outcome.attempt not in self.tried:
            self.tried.append(outcome.attempt)
            self.tell(outcome.attempt)
        return outcome

    def _run(self, wanted: Mapping[str, str], stays: Sequence[str]) -> Outcome:
        adds = any(name not in self.held.packages for name in wanted)
        change, pins = Change(wanted, moves=True, stays=stays, builds=adds), list(wanted.values())
        try:
            with layer(change, self.held, Path.cwd(), self.indexes) as made:
                if made.conflicts:
                    raise Unavailable(made.conflicts[0])
                others = sorted(made.packages.keys() - wanted.keys())
                pins += [f"{name}=={made.packages[name]}" for name in others]
                self.running = pins
                words = made.redirect(self.first.words)
                with observed(words, made.environ(), self.catalogue, writable=self.writable) as run:
                    self.running = None
                    is_intact = bool(run.workspace and made.is_intact(run.workspace))
                    outcome = self._judge(run, pins, "; ".join(made.objections))
                    pythons = set(map(os.path.dirname, run.pythons))
                outcome.used_layer = str(made.python.parent) in pythons and is_intact
                return outcome
        except Unreachable:
            raise
        except Unavailable as error:
            detail = one_line(redact(str(error)))
            return Outcome(attempt=Attempt(pins=pins, result="not-installed", detail=detail))

    def _judge(self, run: ObservedRun, pins: list[str], objections: str) -> Outcome:
        if run.recording.stop is None:
            return Outcome(attempt=Attempt(pins=pins, result="passes", detail=objections))
        if same_failure(_failure(run), _failure(self.first), ignore_counts=True):
            return Outcome(attempt=Attempt(pins=pins, result="same-failure"))
        detail = one_line(redact(run.recording.stop.summary))
        explained = explain_failure(run.recording, self.catalogue, run.log, run.survey())
        named = {
            each.facts.get("package") for each in explained.findings if each.confidence == "likely"
        }
        return Outcome(
            attempt=Attempt(pins=pins, result="other-failure", detail=detail),
            suspects={
                name: bound
                for name, bound in suspects(explained, self.catalogue).items()
                if name in named
            },
        )


def _failure(run: ObservedRun) -> Failure:
    """Identify an error apart from what each release, or each venv, adds to its words."""
    assert run.recording.stop
    message = run.recording.stop.summary.partition("\n")[0].partition(". Did you mean")[0]
    message = re.sub(r"\d+(?:\.\d+)+\w*|\(/[^)]*\)", "", message)
    return Failure(signature(run.recording.stop.kind, message))
