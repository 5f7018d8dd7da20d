"""The best-known names that libraries have removed or added, from ``renames.toml``."""

import functools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reprogate.causes.libraries import distribution
from reprogate.causes.missing_names import Missing


@dataclass(frozen=True)
class Rename:
    package: str
    names: Sequence[str]
    advice: str
    source: str
    owner: str = ".*"
    removed: str | None = None
    added: str | None = None
    between_libraries: bool = False

    def describe(self) -> str:
        if self.removed:
            return f"It works before {self.package} {self.removed}."
        return f"It works from {self.package} {self.added} on."

    def pin(self) -> str:
        return f"{self.package}<{self.removed}" if self.removed else f"{self.package}>={self.added}"


@functools.cache
def all_renames() -> list[Rename]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [Rename(package, **each) for package, entries in tables.items() for each in entries]


def find_rename(missing: Missing) -> Rename | None:
    for rename in all_renames():
        if missing.name in rename.names and re.fullmatch(rename.owner, missing.owner):
            # An entry that names no owner needs the library, or its name could be anybody's.
            at_home = missing.home is not None and distribution(missing.home) == rename.package
            if at_home or rename.owner != ".*":
                return rename
    return None
