"""The baseline: recorded outcomes, in a file that gets committed and reviewed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from reprogate.errors import UsageError
from reprogate.project.documents import Document, read_document
from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.confusion import Tally
from reprogate.project.stored.predictions import Marks, Predictions
from reprogate.project.stored.results import VersionChange


class Recorded(BaseModel):
    """One cell as it was recorded. It holds no log and no message."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)

    outcome: Literal["pass", "fail"]
    signature: str | None = None
    metrics: dict[str, int | float] = {}
    classes: Tally | None = None
    marks: Marks | None = None
    predictions: dict[str, Predictions] = {}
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


def load_baseline(path: Path, may_be_absent: bool = False) -> Baseline:
    if not path.exists():
        if may_be_absent:
            return Baseline(cells={})
        raise UsageError(f"baseline {path} does not exist. Record it with --update-baseline.")
    remedy = "Restore it from version control, or delete it and use --update-baseline."
    return read_document(path, Baseline, "baseline", remedy)
