"""Simulating the dynamic loader's search for libraries, without loading any."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import sysconfig
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reprogate_repros.checks import knowledge
from reprogate_repros.checks.binaries import Binary, Damaged, read_binary

_MULTIARCH = sysconfig.get_config_var("MULTIARCH") or ""
_DEFAULT_FOLDERS = [
    f"{top}/{sub}" for top in ("", "/usr") for sub in (f"lib/{_MULTIARCH}", "lib64", "lib")
]


@dataclass
class Loader:
    """The libraries that one process would load. Each name is resolved once, and then reused.

    ``early`` are folders from which the program preloads, and ``late`` those that it tries last.
    """

    executable: Path | None = None
    early: Sequence[Path] = ()
    late: Sequence[Path] = ()
    loaded: dict[str, tuple[Path, str]] = field(default_factory=dict)  # its file, and how found
    missing: dict[str, list[str]] = field(default_factory=dict)  # who needs it
    damaged: dict[Path, str] = field(default_factory=dict)
    unreadable: set[Path] = field(default_factory=set)
    sonames: set[str] = field(default_factory=set)  # a loaded library also answers to its own

    def load(self, root: Path, opens: Sequence[str] = ()) -> None:
        """Load a library and all that it needs, with those that it ``opens`` at run time."""
        # An executable's RPATH, as conda's Python has, serves every library below it.
        program = self._read(self.executable) if self.executable else None
        queue = deque([(root, program.rpath if program else (), opens)])
        self.loaded.setdefault(root.name, (root, "itself"))
        while queue:
            path, inherited, extra = queue.popleft()
            binary = self._read(path)
            if binary is None:
                continue
            self.sonames.add(binary.soname or path.name)
            rpaths = inherited if binary.runpath else (*binary.rpath, *inherited)
            for name in (*binary.needed, *extra):
                if name in self.loaded or name in self.sonames:
                    continue
                found = self._search(name, path, binary, rpaths)
                if found is None:
                    self.missing.setdefault(name, []).append(path.name)
                    continue
                self.loaded[name] = found
                self.missing.pop(name, None)
                if found[1] != "system" and (other := self._read(found[0])):
                    self.sonames.add(other.soname or name)
                # The system's own libraries are whole, and reading them all would be slow.
                if found[1] != "system" or knowledge.wheel_of(name):
                    queue.append((found[0], rpaths, _opened_at_run_time(name)))

    def _read(self, path: Path) -> Binary | None:
        try:
            return read_binary(path)
        except Damaged as damage:
            self.damaged[path] = str(damage)
            return None

    def _search(
        self, name: str, needer: Path, binary: Binary, rpaths: Sequence[str]
    ) -> tuple[Path, str] | None:
        for candidate, how in self._candidates(name, needer, binary, rpaths):
            try:
                if not candidate.is_file():
                    continue
            except PermissionError:
                self.unreadable.add(candidate.parent)
                continue
            trusted = how == "system" and not knowledge.wheel_of(name)
            other = None if trusted else self._read(candidate)
            if other is None or other.machine == binary.machine:  # the loader skips a foreign one
                return candidate, how
        return None

    def _candidates(
        self, name: str, needer: Path, binary: Binary, rpaths: Sequence[str]
    ) -> Iterator[tuple[Path, str]]:
        if binary.windows:
            system = os.environ.get("PATH", "").split(os.pathsep) if os.name == "nt" else []
            for folder in (needer.parent, *self.early, *self.late, *map(Path, system)):
                how = "system" if str(folder) in system else "beside it"
                yield folder / _listing(folder).get(name.lower(), name), how
            return
        preloaded = self.early if knowledge.wheel_of(name) else ()
        variable = os.environ.get("LD_LIBRARY_PATH")
        order: Sequence[tuple[str, Sequence[str | Path]]] = (
            ("RPATH", () if binary.runpath else rpaths),
            ("preloaded", preloaded),
            ("LD_LIBRARY_PATH", re.split("[:;]", variable) if variable else ()),
            ("RUNPATH", binary.runpath),
            (
                "system",
                [*(path.parent for path in loader_cache().get(name, ())), *_DEFAULT_FOLDERS],
            ),
            ("preloaded", self.late),
        )
        for how, folders in order:
            yield from ((Path(folder, name), how) for folder in folders)


@functools.cache
def loader_cache() -> dict[str, list[Path]]:
    """Return the libraries that ``ldconfig`` knows, by name."""
    ldconfig = shutil.which("ldconfig", path=f"/sbin:/usr/sbin:{os.environ.get('PATH', '')}")
    listing = subprocess.run([ldconfig, "-p"], capture_output=True).stdout if ldconfig else b""
    cache: dict[str, list[Path]] = {}
    for name, path in re.findall(r"(?m)^\s+(\S+) \(.*\) => (.+)$", os.fsdecode(listing)):
        cache.setdefault(name, []).append(Path(path))
    return cache


@functools.cache
def _listing(folder: Path) -> dict[str, str]:
    """Map a folder's lower-cased file names to the real ones, since Windows ignores case."""
    try:
        return {name.lower(): name for name in os.listdir(folder)}
    except OSError:
        return {}


def _opened_at_run_time(name: str) -> list[str]:
    cudnn = re.fullmatch(r"(libcudnn|cudnn)(\.so\.\d+|64_\d+\.dll)", name)
    parts = knowledge.FACTS["cudnn_parts"].get(str(knowledge.major(name)), ()) if cudnn else ()
    return [f"{cudnn[1]}_{part}{cudnn[2]}" for part in parts] if cudnn else []
