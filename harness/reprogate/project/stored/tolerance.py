"""The limits on a gated metric. The config declares them, and results keep them."""

from typing import Self

from pydantic import Field, model_validator

from reprogate.project.documents import ConfigTable


class Tolerance(ConfigTable):
    """How far a passing cell's metric may move from its baseline."""

    max_drop: float | None = Field(default=None, ge=0)
    max_rise: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.max_drop is None and self.max_rise is None:
            raise ValueError("give `max_drop`, `max_rise` or both")
        return self
