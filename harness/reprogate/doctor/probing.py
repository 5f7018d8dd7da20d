"""``--probe``: confirming by doing, in a child process whose crash or hang is a finding."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from reprogate.api.checks import Check, Finding, Survey
from reprogate.api.fault import Fault
from reprogate.doctor import knowledge
from reprogate.doctor.gpu_checks import visible_gpus
from reprogate.doctor.nvml import ask_driver
from reprogate.messages.blame import blame
from reprogate.messages.text import one_line
from reprogate.worker import probe as script
from reprogate.worker.commands import run_command


def probe_check(faults: Mapping[str, Fault], timeout: float) -> Check:
    return Check("probe", lambda survey: _probe(survey, faults, timeout))


def _probe(survey: Survey, faults: Mapping[str, Fault], timeout: float) -> Iterator[Finding | str]:
    for name, package in (("torch", "torch"), ("ort", "onnxruntime")):
        if survey.find(package):
            yield from _probe_one(survey, name, package, faults, timeout)


def _probe_one(
    survey: Survey, name: str, package: str, faults: Mapping[str, Fault], timeout: float
) -> Iterator[Finding | str]:
    gpus = len(visible_gpus(ask_driver().gpus))
    wanted = "cpu" if survey.gpu is None else "gpu"
    command = [str(survey.python), "-B", script.__file__, name, wanted, str(gpus)]
    deadline = time.monotonic() + timeout
    with tempfile.TemporaryDirectory(prefix="reprogate-") as folder:
        environ = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "TMPDIR": folder}
        ending = run_command(
            command, Path(folder), environ, give_up=lambda: time.monotonic() > deadline
        )
    said = [
        line.removeprefix(script.MARK) for line in ending.output.splitlines() if script.MARK in line
    ]
    reports = [json.loads(line) for line in said if line.startswith("{")]

    def problem(step: str, what: str, fault: str | None) -> Finding:
        on_gpu = step not in ("import", "cpu")
        fix = faults[fault].fix if fault else "The checks above may name the cause."
        message = f"{package}, {step}: {one_line(what)}"
        return Finding(fault, message, fix, None, "warning" if on_gpu else "error", on_gpu)

    steps = {report["step"]: report for report in reports if "step" in report}
    for step, report in steps.items():
        if "error" in report:
            yield problem(step, report["error"], blame(report["error"], [], None, faults))
        elif report.get("ran_on") == step:
            yield f"{package} computed on {step}"
        elif report.get("ran_on"):
            fault = "silent-cpu-fallback"  # the checks of libraries and the driver say why
            yield problem(step, "it ran on the CPU instead, without raising", fault)
    if ending.stop:
        step = next(reversed(steps), "import")
        yield problem(step, str(ending.stop), blame(ending.stop.summary, [], None, faults))
    for path in (path for report in reports for path in report.get("loaded", ())):
        file = os.path.basename(path)
        if knowledge.wheel_of(file) or file.startswith("libcuda.so"):
            yield f"{package} loaded {path}"
