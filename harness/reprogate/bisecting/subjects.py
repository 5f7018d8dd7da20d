"""What is tried on each release: a scenario's cells, or any command."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

from reprogate.api.stops import Unjudged
from reprogate.blame import blame
from reprogate.cell_key import CellKey
from reprogate.config import Project
from reprogate.config_envs import EnvConfig
from reprogate.executors.local import TELEMETRY_OFF
from reprogate.plugins import Catalogue
from reprogate.redaction import hide_secrets
from reprogate.request import Request
from reprogate.runner import Run
from reprogate.signature import signature
from reprogate.worker.commands import run_command

_ENV = "probe"


class Seen(BaseModel):
    """What one cell, or the command, did on one release."""

    outcome: Literal["pass", "fail", "skip", "error"]
    message: str = ""
    signature: str = ""
    fault: str | None = None  # only where the message itself tells

    @classmethod
    def failure(cls, kind: str, message: str, version: str, catalogue: Catalogue) -> Seen:
        message = hide_secrets(message, os.environ)
        steady = signature(kind, message.replace(version, "<version>"))
        fault = blame(message, [], None, catalogue.faults)
        return cls(outcome="fail", message=message, signature=steady, fault=fault)

    def fails_like(self, other: Seen) -> bool:
        """Libraries reword their errors between releases, so one fault counts as one failure."""
        same_fault = self.fault is not None and self.fault == other.fault
        return self.outcome == "fail" and (self.signature == other.signature or same_fault)


class Subject(Protocol):
    def observe(self, python: Path, version: str, only: Collection[str]) -> dict[str, Seen]:
        """Run it under ``python``. ``only``, unless it is empty, names the parts that matter."""


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    timeout: float
    catalogue: Catalogue

    def observe(self, python: Path, version: str, only: Collection[str]) -> dict[str, Seen]:
        environ = {
            **os.environ,
            **TELEMETRY_OFF,
            "PATH": os.pathsep.join([str(python.parent), os.environ.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(python.parent.parent),
            "PYTHONDONTWRITEBYTECODE": "1",  # it would be written through the links
        }
        environ.pop("PYTHONHOME", None)
        deadline = time.monotonic() + self.timeout
        try:
            stop = run_command(
                self.words, Path.cwd(), environ, give_up=lambda: time.monotonic() > deadline
            ).stop
        except Unjudged as error:
            return {"the command": Seen(outcome="error", message=str(error))}
        failure = stop and Seen.failure(stop.kind, stop.summary, version, self.catalogue)
        return {"the command": failure or Seen(outcome="pass")}


@dataclass(frozen=True)
class Cells:
    selector: str
    targets: Sequence[str]
    timeout: float
    project: Project
    catalogue: Catalogue

    def observe(self, python: Path, version: str, only: Collection[str]) -> dict[str, Seen]:
        keys = [CellKey.parse(f"{part}/{_ENV}/cpu", None) for part in only]
        selectors = [f"{key.scenario}[{key.variant or ''}]" for key in keys] or [self.selector]
        targets = [key.target for key in keys if key.target] or self.targets
        alone = {"envs": {_ENV: EnvConfig(interpreter=str(python))}, "exclude": [], "devices": []}
        project = replace(self.project, config=self.project.config.model_copy(update=alone))
        request = Request(
            scenarios=selectors, targets=targets, timeout=self.timeout, gated=False, with_naive=True
        )
        with Run(request, project, self.catalogue) as run:
            results = run.execute()
        if results.interrupted:
            raise KeyboardInterrupt
        seen = {}
        for cell in results.cells:
            found = Seen(outcome=cell.outcome, message=cell.message)
            if cell.signature:
                found = Seen.failure("", cell.message, version, self.catalogue)
                found.signature = cell.signature.replace(version, "<version>")
            seen[cell.id.removesuffix(f"/{_ENV}/cpu")] = found
        return seen
