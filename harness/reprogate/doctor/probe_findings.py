"""Turning what ``--probe`` saw into findings."""

import os
import re
from collections.abc import Iterable, Iterator

from reprogate.api.checks import Check
from reprogate.api.findings import Finding
from reprogate.causes.crash import LIBRARY_ASKS, NOT_INSTALLED
from reprogate.causes.engine import explain_text
from reprogate.causes.libraries import STACK, distribution
from reprogate.doctor.probing import LAZY_NAMES, LAZY_WITH_TORCH, Probed, run_probes
from reprogate.project.plugins import Catalogue
from reprogate.runtime.redaction import redact
from reprogate.text import one_line

_CUDA_LIBRARY = re.compile(
    r"(?i)lib(?:cu(?:da|blas|dnn|fft|file|pti|rand|solver|sparse)|nccl|nv(?:jit|rtc|shmem|tools))"
)


def probe_check(catalogue: Catalogue, timeout: float) -> Check:
    return Check(
        "probe", lambda survey: read_probes(run_probes(survey, timeout), catalogue, survey.gpu)
    )


def read_probes(
    probes: Iterable[Probed], catalogue: Catalogue, gpu: int | None
) -> Iterator[Finding | str]:
    imported, seen = [], set()
    for probed in probes:
        errors = [report["error"] for report in probed.reports if "trace" in report][:1]
        if probed.package not in STACK:
            yield from _read_probe(probed, catalogue, gpu)
        elif errors and errors[0] in seen:  # it imports the broken one
            yield f"{probed.package} fails to import with the same error"
        elif errors or probed.stop:
            yield from _read_probe(probed, catalogue, gpu)
        else:
            imported.append(probed.package)
        seen.update(errors)
    if imported:
        yield f"imported {', '.join(imported)}"


def _read_probe(probed: Probed, catalogue: Catalogue, gpu: int | None) -> Iterator[Finding | str]:
    package, required = probed.package, f"cuda:{gpu or 0}"
    steps = {report["step"]: report for report in probed.reports if "step" in report}

    def problem(step: str, what: str, fault: str | None) -> Finding:
        fix = catalogue.faults[fault].fix if fault else "The checks above may name the cause."
        finding = Finding(fault, f"{package}, {step}: {one_line(redact(what))}", fix)
        if step not in ("import", "cpu"):
            finding.severity = "warning"
        # Another GPU's fault is no obstacle, unless it kept the probe from the required one.
        is_another_gpu = step.startswith("cuda:") and step != required and required in steps
        finding.blocks_cuda = not is_another_gpu
        return finding

    def likeliest(text: str) -> Finding:
        return next(iter(explain_text(text, catalogue).findings), Finding(None, ""))

    for step, report in steps.items():
        if "error" in report:
            cause = likeliest(report["trace"])
            found = problem(step, report["error"], cause.fault)
            if step == "import" and (
                not cause.fault or catalogue.fault_of(cause).about == "packages"
            ):
                _add_culprit(found, cause, package)
            yield found
        elif report.get("ran_on") == step:
            yield f"{package} computed on {step}"
        elif report.get("ran_on"):  # the checks of libraries and the driver say why
            fault = catalogue.fault_found_by("computed-on-cpu")
            yield problem(step, "it ran on the CPU instead, without raising", fault)
    if probed.stop:
        yield problem(next(reversed(steps), "import"), probed.stop, likeliest(probed.stop).fault)
    for report in probed.reports:
        for path in report.get("loaded", ()):
            if _CUDA_LIBRARY.match(os.path.basename(path)):
                yield f"{package} loaded {path}"


def _add_culprit(found: Finding, cause: Finding, package: str) -> None:
    """Say which package lacks what which other one wants, where a failed import shows that."""
    asker, culprit = cause.facts.get("caller", distribution(package)), cause.facts.get("package")
    if culprit and cause.check == NOT_INSTALLED:
        found.message += f" ({asker} needs {culprit}, which is not installed)"
    elif culprit and cause.check == LIBRARY_ASKS:
        name = cause.facts.get("name", "another signature")
        found.message += f" ({asker} was written for a release of {culprit} that has {name})"
    elif package not in STACK:
        return
    found.library = str(culprit) if culprit else None
    statement = f"import {package}"
    if package == "transformers":
        statement = f"from {package} import {LAZY_NAMES[0]}, {LAZY_WITH_TORCH[0]}"
    search = f"reprogate diagnose --try-fixes -- python -c '{statement}'"
    found.fix = f"In that environment, search for releases that fit: {search}"
