"""``reprogate cache``: listing the built venvs, and removing those that are no longer used."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from reprogate.envs.cache import entries
from reprogate.errors import UsageError

_DAY = 24 * 3600


class Listed(NamedTuple):
    path: str
    packages: str | None
    bytes: int
    state: str


def list_venvs(prune_after_days: float | None = None) -> Iterator[Listed]:
    """List the cache, first removing each venv that has been unused for that many days."""
    for entry in entries():
        days, size = (time.time() - entry.last_used) / _DAY, entry.size()
        state = f"used {days:.0f} days ago" if entry.about else "unfinished"
        if prune_after_days is not None and max(days, 0) >= prune_after_days:
            try:
                state = "removed" if entry.remove() else "in use"
            except OSError as error:
                raise UsageError(f"cannot prune {entry.path}: {error.strerror}.") from None
        yield Listed(str(entry.path), entry.about, size, state)
