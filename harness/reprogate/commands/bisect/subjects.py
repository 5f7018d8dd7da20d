"""What is tried on each release: a scenario's cells, or any command."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from reprogate.api.stops import Unjudged
from reprogate.causes.engine import explain_text
from reprogate.causes.signature import FailureKey, same_failure, signature
from reprogate.envs.layers import Layer
from reprogate.errors import Unavailable
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly
from reprogate.output.privacy.door import Door
from reprogate.output.privacy.results_door import ResultsDoor
from reprogate.project.config.envs import EnvConfig
from reprogate.project.config.project import Project
from reprogate.project.plugins import Catalogue
from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.predictions import Predictions
from reprogate.runtime.launch import Command, launch
from reprogate.runtime.leftovers import Files
from reprogate.runtime.redaction import redact
from reprogate.runtime.source_words import files_named, words_in
from reprogate.runtime.workspace import Workspace
from reprogate.text import printable

_ENV = "probe"
# As pytest and unittest list them.
_FAILED_TEST = re.compile(
    r"(?m)^(?:FAILED|ERROR) (\S+\.py(?:::.*?)?)(?: - .*)?$|^(?:FAIL|ERROR): (\w+ \([\w.]+\)).*$"
)


class Seen(BaseModel):
    """What one cell, or the command, did on one release."""

    outcome: Literal["pass", "fail", "skip", "error"]
    message: str = ""
    failure: FailureKey | None = None
    fits_match: bool | None = None  # whether --match fits its output, if that was given
    predictions: dict[str, Predictions] = {}
    public_words: list[str] = []  # of its message

    def fails_like(self, other: Seen) -> bool:
        if self.failure is None or other.failure is None:
            return False
        if self.fits_match is not None:
            return self.fits_match and bool(other.fits_match)
        return same_failure(self.failure, other.failure, across_releases=True)


@dataclass(frozen=True)
class FailureReader:
    """Extracts what identifies a failure across releases: signature, fault and failed tests."""

    catalogue: Catalogue
    match: re.Pattern[str] | None

    def read(self, message: str, signed: str, output: str, version: str, door: Door) -> Seen:
        tests = list(_FAILED_TEST.finditer(printable(output)))
        message = redact("; ".join(test[0] for test in tests[:3]) or message)
        fault = explain_text(f"{output}\n{message}", self.catalogue).fault
        failure = FailureKey(signed, fault, [test[1] or test[2] for test in tests], version)
        fits = any(map(self.match.search, (message, output))) if self.match else None
        public = sorted(words_in(message) & door.words)
        return Seen(
            outcome="fail", message=message, failure=failure, fits_match=fits, public_words=public
        )


@dataclass(frozen=True)
class UsersCommand:
    words: Sequence[str]
    timeout: float
    writable: Sequence[str]
    reader: FailureReader

    def observe(self, made: Layer, version: str, only: Collection[str]) -> dict[str, Seen]:
        command = Command(made.redirect(self.words), environ=made.environ())
        deadline = time.monotonic() + self.timeout
        with Workspace.create(self.writable) as workspace:
            try:
                ending = launch(command, workspace, give_up=lambda: time.monotonic() > deadline)
            except Unjudged as error:
                return {"the command": Seen(outcome="error", message=str(error))}
            if not made.is_intact(workspace):
                raise Unavailable("the command replaced it. Leave out its install step")
            own_code = Files.of(workspace, ending.stop is None).code
        if ending.stop is None:
            return {"the command": Seen(outcome="pass")}
        door = Door()
        door.admit_command(self.words)
        door.admit_files([*files_named(ending.output), *own_code])
        message = redact(ending.stop.summary)
        signed = signature(ending.stop.kind, message)
        return {"the command": self.reader.read(message, signed, ending.output, version, door)}


@dataclass(frozen=True)
class Cells:
    selector: str
    targets: Sequence[str]
    timeout: float
    project: Project
    reader: FailureReader

    def observe(self, made: Layer, version: str, only: Collection[str]) -> dict[str, Seen]:
        keys = [CellKey.parse(f"{cell}/{_ENV}/cpu", None) for cell in only]
        selectors = [f"{key.scenario}[{key.variant or ''}]" for key in keys] or [self.selector]
        targets = [key.target for key in keys if key.target] or self.targets
        env = EnvConfig(interpreter=str(made.python))
        alone = {"envs": {_ENV: env}, "exclude": [], "devices": []}
        project = replace(self.project, config=self.project.config.model_copy(update=alone))
        request = Request(
            scenarios=selectors, targets=targets, timeout=self.timeout, gated=False, with_naive=True
        )
        door = ResultsDoor()
        results = run_quietly(request, project, self.reader.catalogue, door)
        seen = {}
        for cell in results.cells:
            found = Seen(outcome=cell.outcome, message=cell.message, predictions=cell.predictions)
            if cell.signature:
                if door.is_own(cell):
                    door.admit(cell.message)
                found = self.reader.read(cell.message, cell.signature, cell.log, version, door)
            seen[cell.id.removesuffix(f"/{_ENV}/cpu")] = found
        return seen


# ``observe`` runs it in a venv, and returns the results by cell. ``only`` may list those needed.
Subject = UsersCommand | Cells
