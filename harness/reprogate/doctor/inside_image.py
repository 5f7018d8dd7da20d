"""The end of ``doctor --image`` that runs in the container, under the image's own Python."""

from __future__ import annotations

import dataclasses
import importlib
import json
import sys
from typing import Any

from reprogate.api.declarations import declared
from reprogate.doctor.run_check import run_check
from reprogate.doctor.surveying import survey_python


def main(launch: dict[str, Any]) -> None:
    try:
        for library in ("elftools.elf.elffile", "packaging.utils"):
            importlib.import_module(library)
    except (SyntaxError, ImportError):
        sys.exit(
            f"its Python {sys.version.split()[0]} is too old for the libraries that read binaries, "
            "which need 3.10. Run its cells instead, or name a newer one with --python."
        )
    from reprogate.doctor import probing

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
