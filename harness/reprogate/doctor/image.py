"""``doctor --image``: the same checks, run by the image's own Python, with nothing installed."""

from __future__ import annotations

import importlib.util
import json
import os
from concurrent.futures import ThreadPoolExecutor

from reprogate.api.findings import Finding
from reprogate.doctor.probe_findings import read_probes
from reprogate.doctor.probing import Probed
from reprogate.doctor.surveying import Checklist, make_report
from reprogate.envs.container import Container
from reprogate.envs.devices import gpus_up_to, visible_gpus
from reprogate.envs.executors.local import WORKER_ENVIRON, last_words
from reprogate.errors import Unavailable, UsageError
from reprogate.project.config.envs import IMAGE_MEMORY, IMAGE_PYTHON
from reprogate.project.plugins import Catalogue
from reprogate.runtime.protocol import ChecksLaunch, Env

# All pure Python. tomllib is for images whose Python is older than 3.11.
_LIBRARIES = ("packaging", "pefile", "ordlookup", "pynvml", "tomllib")


def checks_launch(
    env: Env, catalogue: Catalogue, gpu: int | None, probe_timeout: float | None
) -> ChecksLaunch:
    """Build the settings with which ``boot.py`` runs the checks under any Python."""
    specs = filter(None, map(importlib.util.find_spec, _LIBRARIES))
    return {
        "main": "reprogate.doctor.inside_image",
        "sources": {**catalogue.sources, **{spec.name: str(spec.origin) for spec in specs}},
        "env": env,
        "root": os.sep,
        "path": [],
        "checks": [catalogue.reference("checks", name) for name in catalogue.checks],
        "gpu": gpu,
        "probe_timeout": probe_timeout,
    }


def examine_image(
    image: str,
    python: str | None,
    catalogue: Catalogue,
    gpu: int | None,
    probe_timeout: float | None = None,
) -> Checklist:
    env: Env = {"image": image, "python": python or IMAGE_PYTHON, "memory": IMAGE_MEMORY}
    launch = checks_launch(env, catalogue, gpu, probe_timeout)
    found: list[tuple[str, list[Finding | str]]] = []
    gpus = gpus_up_to(f"cuda:{len(visible_gpus()) - 1}") if visible_gpus() else []
    try:
        try:
            container = Container(launch, WORKER_ENVIRON, gpus)
        except Unavailable as error:
            container = Container(launch, WORKER_ENVIRON)  # this fails too, unless GPUs were why
            fix = "Install the NVIDIA Container Toolkit, and restart the engine."
            fault = catalogue.fault_found_by("container-gpus")
            refusal = Finding(fault, str(error), fix, severity="warning", blocks_cuda=True)
            found = [("engine", [refusal])]
    except Unavailable as error:
        raise UsageError(str(error)) from None
    with container.stdout, container.stderr, ThreadPoolExecutor(1) as reader:
        try:
            log, answer = reader.submit(container.stderr.read), container.stdout.read()
        finally:
            container.kill()
    try:
        reply = json.loads(answer.splitlines()[-1])
        for name, items in reply["checks"]:
            found.append((name, [i if isinstance(i, str) else Finding(**i) for i in items]))
    except (ValueError, LookupError, TypeError):
        said = last_words(log.result().decode(errors="replace"), "--python")
        raise UsageError(f"the checks cannot run in {image}: {said}") from None
    if probe_timeout is not None:
        probes = [Probed(*each) for each in reply["probes"]]
        found.append(("probe", list(read_probes(probes, catalogue, gpu))))
    return make_report(found, requires_cuda=gpu is not None)
