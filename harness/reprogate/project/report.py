"""A JSON document that is only ever written. It needs no pydantic, which is slow to import."""

import dataclasses
import json
from typing import Any

SCHEMA = 1


@dataclasses.dataclass
class Report:
    def to_json(self) -> str:
        content = {"schema": SCHEMA, **dataclasses.asdict(self, dict_factory=_fields)}
        return json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n"


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Leave out ``cell`` from a place that is in no notebook, as results do."""
    return {name: value for name, value in pairs if (name, value) != ("cell", None)}
