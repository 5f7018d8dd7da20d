"""A JSON document that is only ever written. It needs no pydantic, which is slow to import."""

import dataclasses
import json
from typing import Any, ClassVar

from reprogate.api.findings import Finding, Where

SCHEMA = 1


@dataclasses.dataclass
class Report:
    FINDING_FIELDS: ClassVar[tuple[str, ...]] = ()  # those that its JSON has for each finding

    def to_json(self) -> str:
        content = {"schema": SCHEMA, **self.json_fields(self)}
        return json.dumps(content, indent=2, ensure_ascii=False, default=self._encode) + "\n"

    def json_fields(self, part: Any) -> dict[str, Any]:
        """Return what the JSON has of one dataclass: the report itself, or a part of it."""
        if isinstance(part, Finding):
            return {name: getattr(part, name) for name in self.FINDING_FIELDS}
        if isinstance(part, Where) and part.cell is None:
            return {"file": part.file, "line": part.line}
        return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}

    def _encode(self, value: Any) -> object:
        return self.json_fields(value) if dataclasses.is_dataclass(value) else str(value)
