"""The end of ``doctor --image`` that runs in the container, on any Python from 3.9."""

from __future__ import annotations

import dataclasses
import importlib
import json
from typing import Any

from reprogate.api.declarations import declared
from reprogate.doctor import probing
from reprogate.doctor.running import run_check
from reprogate.doctor.surveying import survey_python


def main(launch: dict[str, Any]) -> None:
    def declarations(plugin: str, kind: str) -> list[Any]:
        return declared(importlib.import_module(plugin), f"reprogate_{kind}")

    checks = [
        check
        for reference in launch["checks"]
        for check in declarations(reference["plugin"], "checks")
        if check.name == reference["name"]
    ]
    if launch["probe_timeout"] is not None:
        faults = {f.id: f for plugin in launch["faults"] for f in declarations(plugin, "faults")}
        checks.append(probing.probe_check(faults, launch["probe_timeout"]))
    survey = survey_python(None, launch["gpu"])
    found = [(check.name, list(run_check(check, survey))) for check in checks]
    print("\n" + json.dumps(found, default=dataclasses.asdict))
