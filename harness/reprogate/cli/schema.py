"""``reprogate schema``."""

import json
from typing import Annotated

import typer

from reprogate.errors import unknown


def command(
    kind: Annotated[str, typer.Argument(metavar="config|results|baseline", show_default=False)],
) -> None:
    """Print the JSON Schema of the config, of results or of the baseline."""
    from pydantic import BaseModel

    from reprogate.project.config.project import Config
    from reprogate.project.stored.baseline import Baseline
    from reprogate.project.stored.results import Results

    models: dict[str, type[BaseModel]] = {
        "config": Config,
        "results": Results,
        "baseline": Baseline,
    }
    if kind not in models:
        raise unknown("schema", kind, models)
    schema = models[kind].model_json_schema()
    if kind != "config":
        schema["required"] = ["schema", *schema["required"]]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | schema, indent=2))
