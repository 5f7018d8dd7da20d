"""An exported model as a scenario is given it, and what the scenario reports of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from reprogate.api.findings import Finding
from reprogate.api.trial import Row


@dataclass
class Exported:
    """A ``model`` target. A scenario adds to the lists, which ``verify`` shows."""

    location: str  # a folder, one ONNX file in it, or a hub name
    source: str | None  # the torch model that it came from
    rows: Sequence[Row]  # the user's, in their file's order
    in_matrix: bool  # false under `verify`, which has every core, and records no predictions
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)
    interfaces: list[dict[str, Any]] = field(default_factory=list)
    predictions: dict[str, dict[str, Any]] = field(default_factory=dict)  # by file

    def report(self) -> dict[str, Any]:
        """Give all that was added, as JSON."""
        lists = ("notes", "not_judged", "interfaces", "predictions")
        findings = [asdict(each) for each in self.findings]
        return {"findings": findings, **{name: getattr(self, name) for name in lists}}
