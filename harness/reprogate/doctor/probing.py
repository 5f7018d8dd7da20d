"""``--probe``: trying each library in a child process, whose crash or hang is a finding."""

from __future__ import annotations

import json
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

from reprogate.api.checks import Check, Survey
from reprogate.api.fault import Fault
from reprogate.api.findings import Finding
from reprogate.causes.blame import blame
from reprogate.causes.libraries import STACK, distribution
from reprogate.causes.missing_names import ABSENT, SKEW, find_missing
from reprogate.causes.tracebacks import tracebacks
from reprogate.envs.devices import visible_gpus
from reprogate.runtime import probe as script
from reprogate.runtime.launch import TELEMETRY_OFF, Command, launch
from reprogate.runtime.redaction import redact
from reprogate.runtime.workspace import Workspace
from reprogate.text import one_line

_MOST_AT_ONCE = 4
_CUDA_LIBRARY = re.compile(
    r"(?i)lib(?:cu(?:da|blas|dnn|fft|file|pti|rand|solver|sparse)|nccl|nv(?:jit|rtc|shmem|tools))"
)
_LAZY_NAMES, _LAZY_WITH_TORCH = ["AutoTokenizer"], ["Trainer", "BertForSequenceClassification"]


class Probed(NamedTuple):
    """What the probe of one framework printed, and how it ended if it crashed or hung."""

    package: str
    reports: list[dict[str, Any]]
    stop: str | None


def probe_check(faults: Mapping[str, Fault], timeout: float) -> Check:
    return Check(
        "probe", lambda survey: read_probes(run_probes(survey, timeout), faults, survey.gpu)
    )


def run_probes(survey: Survey, timeout: float) -> Iterator[Probed]:
    """Probe each installed library. This needs no catalogue, so it can run inside an image."""
    devices = ["cpu" if survey.gpu is None else "gpu", str(len(visible_gpus()))]
    probes = {"torch": ["torch", *devices], "onnxruntime": ["ort", *devices]}
    probes = {package: each for package, each in probes.items() if survey.find(package)}
    for module in (each for each in STACK if survey.find(f"{each}/__init__.py")):
        lazy = [*_LAZY_NAMES, *_LAZY_WITH_TORCH * ("torch" in probes)]
        probes[module] = ["import", module, *lazy * (module == "transformers")]
    with ThreadPoolExecutor(min(_MOST_AT_ONCE, os.cpu_count() or 1)) as pool:
        ended = threading.Event()
        try:
            yield from pool.map(lambda p: _run_probe(survey, p, probes[p], timeout, ended), probes)
        finally:
            ended.set()


def read_probes(
    probes: Iterable[Probed], faults: Mapping[str, Fault], gpu: int | None
) -> Iterator[Finding | str]:
    """Turn the probes' results into findings, using the catalogue to name the faults."""
    imported, seen = [], set()
    for probed in probes:
        errors = [report["error"] for report in probed.reports if "trace" in report][:1]
        if probed.package not in STACK:
            yield from _read_probe(*probed, faults, gpu)
        elif errors and errors[0] in seen:  # it imports the broken one
            yield f"{probed.package} fails to import with the same error"
        elif errors or probed.stop:
            yield from _read_probe(*probed, faults, gpu)
        else:
            imported.append(probed.package)
        seen.update(errors)
    if imported:
        yield f"imported {', '.join(imported)}"


def _run_probe(
    survey: Survey, package: str, arguments: list[str], timeout: float, ended: threading.Event
) -> Probed:
    command = [str(survey.python), "-B", script.__file__, *arguments]
    deadline = time.monotonic() + timeout
    environ = {**os.environ, **TELEMETRY_OFF, "HF_HUB_OFFLINE": "1"}
    with Workspace.create() as workspace:
        workspace.is_traced = False  # the script is ours
        ending = launch(
            Command(command, workspace.folder, environ),
            workspace,
            give_up=lambda: ended.is_set() or time.monotonic() > deadline,
        )
    marked = [line for line in ending.output.splitlines() if line.startswith(script.MARK + "{")]
    reports = [json.loads(line.removeprefix(script.MARK)) for line in marked]
    return Probed(package, reports, str(ending.stop) if ending.stop else None)


def _read_probe(
    package: str,
    reports: list[dict[str, Any]],
    stop: str | None,
    faults: Mapping[str, Fault],
    gpu: int | None,
) -> Iterator[Finding | str]:
    def problem(step: str, what: str, fault: str | None = None) -> Finding:
        on_gpu = step not in ("import", "cpu")
        fault = fault or blame(what, faults)
        fix = faults[fault].fix if fault else "The checks above may name the cause."
        message = f"{package}, {step}: {one_line(redact(what))}"
        # Another GPU's fault is no obstacle, unless it kept the probe from the required one.
        is_other = step.startswith("cuda:") and step != required in steps
        return Finding(fault, message, fix, None, "warning" if on_gpu else "error", not is_other)

    required = f"cuda:{gpu or 0}"
    steps = {report["step"]: report for report in reports if "step" in report}
    for step, report in steps.items():
        if "error" in report:
            found = problem(step, report["error"])
            yield (_with_culprit(found, package, report["trace"]) if step == "import" else found)
        elif report.get("ran_on") == step:
            yield f"{package} computed on {step}"
        elif report.get("ran_on"):  # the checks of libraries and the driver say why
            yield problem(step, "it ran on the CPU instead, without raising", "silent-cpu-fallback")
    if stop:
        yield problem(next(reversed(steps), "import"), stop)
    for path in (path for report in reports for path in report.get("loaded", ())):
        if _CUDA_LIBRARY.match(os.path.basename(path)):
            yield f"{package} loaded {path}"


def _with_culprit(found: Finding, package: str, trace: str) -> Finding:
    """Say which package lacks what which other one wants, where a failed import shows that."""
    if found.fault not in (None, SKEW, ABSENT):
        return found
    search = f"reprogate diagnose --try-fixes -- python -c '{_statement(package)}'"
    fix = f"In that environment, search for releases that fit: {search}"
    # A lazy package wraps the first error in one of its own.
    named = (find_missing(each.error, each.calls) for each in tracebacks(trace.splitlines()))
    missing = next((each for each in named if each and each.fault in (SKEW, ABSENT)), None)
    if missing is None:
        return replace(found, fix=fix) if package in STACK else found
    culprit, asker = (
        distribution(missing.home or missing.name),
        distribution(missing.asker or package),
    )
    why = f"{asker} needs {culprit}, which is not installed"
    if missing.fault == SKEW:
        why = f"{asker} was written for a release of {culprit} that has {missing.name}"
    return Finding(missing.fault, f"{found.message} ({why})", fix, culprit)


def _statement(package: str) -> str:
    lazy = f"from {package} import {_LAZY_NAMES[0]}, {_LAZY_WITH_TORCH[0]}"
    return lazy if package == "transformers" else f"import {package}"
