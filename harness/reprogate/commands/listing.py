"""What ``reprogate list`` shows of the catalogue."""

from typing import Any

from reprogate.project.config.project import Config
from reprogate.project.plugins import Catalogue


def list_entries(catalogue: Catalogue, config: Config) -> dict[str, list[dict[str, Any]]]:
    scenarios = catalogue.scenarios.values()
    own = {
        name: each.command
        or each.function
        or each.notebook
        or each.model
        or " && ".join(each.steps or ())
        for name, each in config.targets.items()
    }
    return {
        "scenarios": [
            {
                "id": each.id,
                "about": each.description,
                "variants": [variant for variant in each.variants if variant],
                "faults": list(each.faults),
                "environments": list(each.environments),
            }
            for each in scenarios
        ],
        "faults": [
            {
                "id": fault.id,
                "cause": fault.cause,
                "fix": fault.fix,
                "scenarios": [each.id for each in scenarios if fault.id in each.faults],
                "sources": list(fault.sources),
            }
            for fault in catalogue.faults.values()
        ],
        "targets": [{"id": name, "about": about} for name, about in own.items() if about]
        + [{"id": each.name, "about": each.description} for each in catalogue.targets.values()],
    }
