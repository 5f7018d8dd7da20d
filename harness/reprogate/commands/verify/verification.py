"""Running the model scenarios on one folder, and gathering what they find."""

import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reprogate.api.findings import Finding
from reprogate.api.tasks import PLAIN
from reprogate.api.tasks.base import Task
from reprogate.api.trial import Trial
from reprogate.commands.verify.report import Interface, Tensor, VerifyReport
from reprogate.data.options import ReadOptions
from reprogate.envs.executors.local import Workers
from reprogate.errors import UsageError, require_posix
from reprogate.gate.request import Request
from reprogate.gate.tasks import Tasks, submit
from reprogate.project.config.envs import EnvConfig
from reprogate.project.config.project import Config, Project
from reprogate.project.config.targets import TargetConfig
from reprogate.project.plugins import Catalogue, load_catalogue
from reprogate.project.stored.cell_key import CPU, CURRENT, CellKey
from reprogate.runtime.protocol import Answer
from reprogate.runtime.redaction import redact

_TARGET, _ENV, _FIRST = "model", "given", "model-loads"


@dataclass(frozen=True)
class Verification:
    """The flags of ``verify``."""

    location: str
    source: str | None = None
    data: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    python: Path | None = None
    timeout: float = 1800


def verify(asked: Verification) -> VerifyReport:
    require_posix("verify")
    catalogue = load_catalogue()
    report = VerifyReport(model=redact(asked.location))
    tasks = _tasks(asked, catalogue, report)
    with contextlib.closing(Workers()) as workers:
        for scenario, answer in _answers(workers, tasks, _ENV if asked.python else CURRENT):
            _add(report, scenario, answer, catalogue)
    report.finish()
    return report


def _tasks(asked: Verification, catalogue: Catalogue, report: VerifyReport) -> Tasks:
    """Check the flags, read any rows, and describe the model as a config's target."""
    Request(timeout=asked.timeout)
    _check_place("FOLDER", asked.location, needs_owner=True)
    if asked.source is not None:
        _check_place("--source", asked.source, needs_owner=False)
    if asked.python and not os.path.exists(asked.python):
        raise UsageError(f"--python {asked.python} does not exist. Give an interpreter or a venv.")
    trials: dict[str, Trial] = {}
    task: Task = PLAIN
    if asked.data:
        from reprogate.data.trials import load_listed  # pyarrow is slow to import

        trials, report.notes, task = load_listed(asked.data, asked.reading)
    elif flags := asked.reading.flags():
        raise UsageError(f"{flags[0]} describes a data file. Add --data FILE.")
    target = TargetConfig.model_construct(model=asked.location, source=asked.source)
    envs = {_ENV: EnvConfig(interpreter=os.path.abspath(asked.python))} if asked.python else {}
    project = Project(
        Config.model_construct(targets={_TARGET: target}, envs=envs), Path.cwd(), None
    )
    return Tasks(project, catalogue, trials, asked.timeout, False, None, task)


def _check_place(flag: str, named: str, needs_owner: bool) -> None:
    """Refuse what is neither here nor shaped like a hub name, so that no typo reaches the hub."""
    parts = named.split("/")
    shaped = len(parts) in ((2,) if needs_owner else (1, 2)) and all(p[:1].isalnum() for p in parts)
    if not os.path.exists(named) and (not shaped or os.path.exists(parts[0])):
        raise UsageError(
            f"{flag} {named} does not exist. Give a folder, or a hub name: OWNER/NAME."
        )


def _answers(workers: Workers, tasks: Tasks, env: str) -> Iterator[tuple[str, Answer]]:
    """Run all scenarios in one process, to load the model once. If that dies, run each alone."""
    scenarios = [each for each in tasks.catalogue.scenarios.values() if each.model]
    alone = {}
    for each in sorted(scenarios, key=lambda scenario: scenario.id != _FIRST):
        task = tasks.for_cell(CellKey(each.id, None, "rows", _TARGET, env, CPU))
        assert task["model"]
        task["model"]["in_matrix"], task["launch"]["preload"] = False, []
        alone[each.id] = task
    with_rows = max(alone.values(), key=lambda task: bool(task["rows"]))
    whole = submit(workers, {**with_rows, "together": [t["scenario"] for t in alone.values()]})
    if "parts" in whole:
        yield from zip(alone, whole["parts"], strict=True)
        return
    if whole["outcome"] == "error" or whole.get("kind") == "timeout":
        yield _FIRST, whole
        return
    for name, task in alone.items():
        answer = submit(workers, task)
        yield name, answer
        if name == _FIRST and "inspection" not in answer:
            return


def _add(report: VerifyReport, scenario: str, answer: Answer, catalogue: Catalogue) -> None:
    seen, message = answer.get("inspection", {}), redact(answer["message"])
    found = [
        Finding(each["fault"], each["message"], each["fix"], severity=each["severity"])
        for each in seen.get("findings", ())
    ]
    if answer["outcome"] == "fail" and not any(each.severity == "error" for each in found):
        found.append(_crash(scenario, answer, catalogue))
    for finding in found:
        finding.message = redact(finding.message)
        if not finding.fix and finding.fault in catalogue.faults:
            finding.fix = catalogue.faults[finding.fault].fix
        if finding not in report.findings:
            report.findings.append(finding)
    for each in seen.get("interfaces", ()):
        inputs, outputs = ([Tensor(**t) for t in each[side]] for side in ("inputs", "outputs"))
        report.files.append(Interface(each["file"], each["about"], inputs, outputs))
    report.notes += map(redact, seen.get("notes", ()))
    report.not_judged += map(redact, seen.get("not_judged", ()))
    for name, value in answer.get("metrics", {}).items():
        report.metrics[name] = value if math.isfinite(value) else None
    if answer["outcome"] == "error" or (answer["outcome"], scenario) == ("skip", _FIRST):
        report.problems.append(message)
    elif answer["outcome"] == "skip" and message not in report.problems:
        report.not_judged.append(message)


def _crash(scenario: str, answer: Answer, catalogue: Catalogue) -> Finding:
    """Describe a probe that failed before it could give a finding of its own."""
    fault = answer.get("fault") or answer.get("suspect")
    if answer.get("kind") == "timeout":
        fault = catalogue.fault_found_by("timeout")
    doing = answer.get("log", "").rpartition("probing ")[2].partition("\n")[0]
    detail = f" ({answer['detail']})" if answer.get("detail") else ""
    return Finding(fault, f"{doing or scenario}: {answer['message']}{detail}")
