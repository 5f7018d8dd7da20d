"""A cell's place in the matrix, and its id."""

from __future__ import annotations

import re
from typing import NamedTuple

CONTROL = "clean-training"
OWN_RUN = "own-run"  # the control of a command as it is
CURRENT = "current"
CPU = "cpu"

_ID = re.compile(r"([^\[/]+)(?:\[([^/]+)\])?/([^/]+)/([^/]+)/([^/]+)")


class CellKey(NamedTuple):
    """Identifies a cell. ``variant`` is the scenario's; ``data`` names any ``--data`` file used."""

    scenario: str
    variant: str | None
    data: str | None
    target: str | None
    env: str
    device: str

    @property
    def full_variant(self) -> str | None:
        return ":".join(filter(None, (self.variant, self.data))) or None

    @property
    def setup(self) -> tuple[str | None, str, str]:
        """The target, environment and device: everything but the scenario."""
        return self.target, self.env, self.device

    @property
    def id(self) -> str:
        variant = f"[{self.full_variant}]" if self.full_variant else ""
        return f"{self.scenario}{variant}/{self.target or '-'}/{self.env}/{self.device}"

    @classmethod
    def parse(cls, id: str, data: str | None) -> CellKey:
        """Take an id apart, given the name of the data file in it."""
        found = _ID.fullmatch(id)
        if found:
            scenario, variant, target, env, device = found.groups()
            own = (variant or "").removesuffix(data or "").removesuffix(":") or None
            key = cls(scenario, own, data, None if target == "-" else target, env, device)
            if key.id == id:
                return key
        raise ValueError(f"{id!r} is not a cell id such as long-text/torch/current/cpu")
