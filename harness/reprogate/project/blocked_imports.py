"""Temporarily blocking the import of chosen packages in this process."""

import contextlib
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass


@dataclass(eq=False)
class _Blocker:
    names: Collection[str]
    why: str

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self.names:
            raise ImportError(f"{name} may not be imported {self.why}")


@contextlib.contextmanager
def blocked_imports(names: Collection[str], why: str) -> Iterator[None]:
    """Make importing any of these raise ``ImportError``, unless it is already loaded."""
    blocker = _Blocker(names, why)
    sys.meta_path.insert(0, blocker)
    try:
        yield
    finally:
        sys.meta_path.remove(blocker)
