"""The end of ``doctor --image`` that runs in the container, under the image's own Python."""

from __future__ import annotations

import dataclasses
import importlib
import json
import sys

from reprogate.api.declarations import declared
from reprogate.runtime.protocol import ChecksLaunch


def main(launch: ChecksLaunch) -> None:
    """Print what the checks and any probes found, as one line of JSON."""
    try:
        importlib.import_module("packaging.utils")
    except (SyntaxError, ImportError):
        sys.exit(
            f"its Python {sys.version.split()[0]} is too old for the libraries that read binaries, "
            "which need 3.10. Run its cells instead, or name a newer one with --python."
        )
    from reprogate.doctor import probing
    from reprogate.doctor.surveying import run_check, survey_python

    checks = [
        check
        for reference in launch["checks"]
        for check in declared(importlib.import_module(reference["plugin"]), "reprogate_checks")
        if check.name == reference["name"]
    ]
    survey, timeout = survey_python(None, launch["gpu"]), launch["probe_timeout"]
    found = [(check.name, list(run_check(check, survey))) for check in checks]
    probes = [] if timeout is None else list(probing.run_probes(survey, timeout))
    print("\n" + json.dumps({"checks": found, "probes": probes}, default=dataclasses.asdict))
