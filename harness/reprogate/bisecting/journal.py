"""The probes of an unfinished search, kept so that the same command resumes it."""

from __future__ import annotations

import contextlib
import hashlib
import json

import platformdirs
from pydantic import BaseModel, TypeAdapter

from reprogate.bisecting.subjects import Seen
from reprogate.errors import UsageError
from reprogate.storage.atomic import write_atomically


class Probe(BaseModel):
    seen: dict[str, Seen] = {}
    not_installed: str | None = None
    packages: dict[str, str] = {}
    conflicts: list[str] = []
    objections: list[str] = []


_PROBES = TypeAdapter(dict[str, Probe])


class Journal:
    """``inputs`` is whatever decides a probe's result, as JSON."""

    def __init__(self, inputs: object) -> None:
        digest = hashlib.sha256(json.dumps(inputs, default=str).encode()).hexdigest()[:16]
        self._file = platformdirs.user_cache_path("reprogate") / "bisect" / f"{digest}.json"
        self.probes: dict[str, Probe] = {}
        with contextlib.suppress(OSError, ValueError):
            self.probes = _PROBES.validate_json(self._file.read_bytes())

    def add(self, version: str, probe: Probe) -> None:
        self.probes[version] = probe
        with contextlib.suppress(UsageError, OSError):  # a search never depends on its cache
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._file, _PROBES.dump_json(self.probes), "the journal")

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self._file.unlink()
