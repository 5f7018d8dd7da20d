"""The cache of built venvs, shared by every run on the machine.

A venv cannot be moved, so it is built in place, and counts only once its marker is written.
Building, claiming and removing a venv all happen under its lock. A run claims it by holding a lock
on a file of its own, so the claim ends with the process, however that ends.
"""

import contextlib
import json
import logging
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import platformdirs
from filelock import lock_descriptor

from reprogate.envs.indexes import Indexes, find_indexes
from reprogate.envs.installer import Installer
from reprogate.envs.recipe import Recipe, has_local_project
from reprogate.envs.site_packages import borrow_bytecode
from reprogate.errors import Unavailable, explained
from reprogate.runtime.redaction import redact
from reprogate.system.venv import Venv

Built = TypeVar("Built")
_MARKER = "reprogate.json"
_DAY = 24 * 3600
_log = logging.getLogger("reprogate")


def cache_folder() -> Path:
    return platformdirs.user_cache_path("reprogate").absolute() / "envs"


class Venvs:
    """Builds venvs or finds them built, and keeps them from being pruned until it is closed."""

    def __init__(self) -> None:
        self._claims = contextlib.ExitStack()
        self._cancelled = threading.Event()
        self._building = threading.Lock()  # one build at a time, to reuse earlier bytecode

    def python(self, recipe: Recipe) -> Path:
        """Return the interpreter of a recipe's venv, building the venv if it is not cached.

        :raises Unavailable: with the resolver's reason.
        """

        def build(installer: Installer) -> None:
            _log.info("building an environment: %s", redact(recipe.describe()))
            installer.create(recipe.interpreter)
            flags = ["--requirements", recipe.requirements] if recipe.requirements else []
            if recipe.requirements and recipe.keep_pins:
                flags += ["--overrides", recipe.requirements]
            if has_local_project(recipe.local_files()):
                flags.append("--refresh")  # uv would reuse its wheel, though the sources changed
            if recipe.requirements or recipe.packages:
                installer.install(*flags, "--", *recipe.packages)
            installer.check_installed(recipe.packages)
            borrow_bytecode(installer.folder, (entry.path for entry in entries() if entry.about))
            installer.compile_bytecode()

        indexes = find_indexes(recipe.root)
        return self.ensure(recipe.digest(indexes), recipe.describe(), recipe.root, indexes, build)

    def ensure(
        self, key: str, about: str, root: Path, indexes: Indexes, build: Callable[[Installer], None]
    ) -> Path:
        """Return the interpreter of the venv ``key``, calling ``build`` if it is not ready."""
        venv, about = cache_folder() / key, redact(about)
        try:
            with _lock_file(key) as lock:
                self._wait_for(lock)
                lock_descriptor(self._claims.enter_context(_claim_file(key)).fileno())
                if not _is_ready(venv):
                    with self._building:
                        _build(Installer(venv, root, indexes, lock, self._cancelled), about, build)
            os.utime(venv / _MARKER)
        except OSError as error:
            raise Unavailable(
                f"{error.filename or venv}: {error.strerror}. The cache must be writable and have "
                "room: XDG_CACHE_HOME moves it, and `reprogate cache prune` empties it."
            ) from None
        return Venv(venv).python

    def close(self) -> None:
        self._cancelled.set()
        with self._building:
            self._claims.close()

    def _wait_for(self, lock: int) -> None:
        while not lock_descriptor(lock, blocking=False):
            if self._cancelled.wait(0.05):
                break
        if self._cancelled.is_set():
            raise Unavailable("the run has ended")


@dataclass(frozen=True)
class Entry:
    """A venv in the cache. ``about`` describes it, and is ``None`` until its build finishes."""

    path: Path
    about: str | None
    last_used: float

    def size(self) -> int:
        """Count its bytes, including those that it shares with others through hard links."""
        total = 0
        for folder, _, files in os.walk(self.path):
            with contextlib.suppress(OSError):
                total += sum(os.lstat(os.path.join(folder, name)).st_size for name in files)
        return total

    def remove(self) -> bool:
        """Remove it, unless a run is using or building it."""
        with _lock_file(self.path.name) as lock:
            if not lock_descriptor(lock, blocking=False):
                return False
            for claim in (cache_folder() / "locks").glob(f"{self.path.name}.claim-*"):
                with contextlib.suppress(FileNotFoundError), claim.open("r+") as file:
                    if not lock_descriptor(file.fileno(), blocking=False):
                        return False
                    claim.unlink()  # its run was killed
            _clear(self.path)
            return True


def entries() -> list[Entry]:
    """List the cached venvs, most recently used first."""
    found = []
    for venv in cache_folder().glob("[0-9a-f]" * 16):
        try:
            about = json.loads((venv / _MARKER).read_bytes())["about"]
            found.append(Entry(venv, about, (venv / _MARKER).stat().st_mtime))
        except (OSError, ValueError, LookupError):
            found.append(Entry(venv, None, 0))
    return sorted(found, key=lambda entry: -entry.last_used)


def _is_ready(venv: Path) -> bool:
    # Its python is a link, which breaks when the Python that it was made from is removed.
    return (venv / _MARKER).exists() and Venv(venv).python.exists()


def _build(installer: Installer, about: str, build: Callable[[Installer], None]) -> None:
    _clear(installer.folder)
    try:
        build(installer)
        (installer.folder / _MARKER).write_text(json.dumps({"about": about or "no packages"}))
    except BaseException:
        _clear(installer.folder)
        raise


def _clear(venv: Path) -> None:
    (venv / _MARKER).unlink(missing_ok=True)  # first, in case this is cut short
    shutil.rmtree(venv, ignore_errors=True)


@contextlib.contextmanager
def _lock_file(key: str) -> Iterator[int]:
    """Open a venv's lock file. It is never removed: two processes could then each lock a copy."""
    folder = cache_folder() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{key}.build").open("a+") as file:
        yield file.fileno()


def _claim_file(key: str) -> IO[bytes]:
    return tempfile.NamedTemporaryFile(prefix=f"{key}.claim-", dir=cache_folder() / "locks")


@contextlib.contextmanager
def temporary_venv(
    about: str, root: Path, indexes: Indexes, build: Callable[[Installer], Built]
) -> Iterator[Built]:
    """Build a venv for one use, yield what ``build`` returns, and remove the venv afterwards."""
    key, built = secrets.token_hex(8), list[Built]()
    try:
        with contextlib.closing(Venvs()) as venvs:
            venvs.ensure(key, about, root, indexes, lambda each: built.append(build(each)))
            yield built[0]
    finally:
        with contextlib.suppress(OSError):
            Entry(cache_folder() / key, None, 0).remove()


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
            with explained(f"cannot prune {entry.path}"):
                state = "removed" if entry.remove() else "in use"
        yield Listed(str(entry.path), entry.about, size, state)
