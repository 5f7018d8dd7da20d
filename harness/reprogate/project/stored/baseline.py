"""The baseline: recorded outcomes, in a file that gets committed and reviewed."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from reprogate.api.stages import Stages
from reprogate.project.documents import Document, Part
from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.predictions import Marks, Predictions, Tally
from reprogate.project.stored.results import VersionChange


class Recorded(Part):
    """One cell as it was recorded. It holds no log and no message."""

    outcome: Literal["pass", "fail"]
    signature: str | None = None
    metrics: dict[str, int | float] = {}
    classes: Tally | None = None
    marks: Marks | None = None
    predictions: dict[str, Predictions] = {}
    run: Stages | None = None
    """For `own-run`: digests and counts of each stage."""
    data: str | None = None
    """The name of the data file that is part of the id."""
    versions: dict[str, str | None] = {}
    """Where its environment then differed from the one in ``environments``."""

    @model_validator(mode="after")
    def _check_signature(self) -> Self:
        if self.outcome == "fail" and not self.signature:
            raise ValueError("a recorded failure needs its signature")
        return self


class Baseline(Document):
    """Recorded outcomes by cell id, and the versions installed in each environment."""

    schema_version: Literal[1, 2] = Field(default=2, alias="schema")  # type: ignore[assignment]
    cells: dict[str, Recorded]
    environments: dict[str, dict[str, str]] = {}

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        self.by_key()
        return self

    def by_key(self) -> dict[CellKey, Recorded]:
        return {CellKey.parse(id, cell.data): cell for id, cell in self.cells.items()}

    def changes(self, key: CellKey, now: Mapping[str, str]) -> list[VersionChange]:
        """List the packages that differ between a cell's recording and ``now``."""
        if not now or key.env not in self.environments:
            return []
        then = {**self.environments[key.env], **self.cells[key.id].versions}
        return [
            VersionChange(package=package, before=then.get(package), now=now.get(package))
            for package in sorted({*then, *now})
            if then.get(package) != now.get(package)
        ]
