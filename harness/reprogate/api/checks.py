"""What a check of ``doctor`` is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reprogate.api.findings import Finding
from reprogate.api.names import check_name


@dataclass(frozen=True)
class Survey:
    """The environment under inspection. A check reads its files, and never imports from it.

    With ``--path`` there is only ``folder``. ``gpu`` is the ordinal that ``--require`` asks for.
    """

    python: Path | None
    paths: Sequence[Path]  # its sys.path
    packages: Mapping[str, str]  # versions by normalised name, and "python"
    folder: Path | None = None
    gpu: int | None = None

    def find(self, relative: str) -> Path | None:
        """Give the first match for a glob along ``paths``, such as ``torch/version.py``."""
        return next((found for path in self.paths for found in sorted(path.glob(relative))), None)


@dataclass(frozen=True)
class Check:
    """One item of ``doctor``'s checklist. ``run`` yields findings, and strings as notes."""

    name: str
    run: Callable[[Survey], Iterable[Finding | str]]

    def __post_init__(self) -> None:
        check_name("check", self.name)
