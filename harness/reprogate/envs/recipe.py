"""What an environment is built from, and the digest under which it is cached."""

import hashlib
import json
import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from reprogate.envs.indexes import Indexes, local_path
from reprogate.errors import Unavailable
from reprogate.project.files import decode
from reprogate.system.venv import is_tools_folder, walk_files

_NESTED = re.compile(r"(?:-r|-c|--requirement|--constraint)[ =]*(\S.*)")
_FIND_LINKS = re.compile(r"(?:-f|--find-links)[ =]*(\S.*)")
_LOCAL = re.compile(r"(?:(?:-e|--editable)[ =]*|[\w.\[\], -]+@ *)?(?:file://)?([^\[;#]+)")
_ARCHIVES = (".whl", ".tar.gz", ".zip")
# A project's folder also holds reports and baselines, which change with every run.
_SOURCE = re.compile(r".*\.(?:py[ix]?|toml|cfg|in|c|cc|cpp|cu|h|hpp|rs)|requirements.*\.txt")
_NOT_SOURCE = re.compile(r"\..*|build|dist|node_modules|__pycache__|.*\.egg-info")


@dataclass(frozen=True)
class Recipe:
    """What to install in a venv. ``requirements`` and local packages are relative to ``root``."""

    root: Path
    packages: Sequence[str] = ()
    requirements: str | None = None
    python: str | None = None
    keep_pins: bool = False

    @property
    def interpreter(self) -> str:
        """The Python to ask uv for: the running one if its version fits, to avoid a download."""
        fits = f"{platform.python_version()}.".startswith(f"{self.python}.")
        return os.path.realpath(sys.executable) if fits or not self.python else self.python

    def describe(self) -> str:
        words = [f"python=={self.python}"] if self.python else []
        if self.requirements:
            words += ["-r", self.requirements]
        return " ".join([*words, *self.packages])

    def local_files(self) -> list[Path]:
        """List the files on this machine whose content decides what is installed.

        A folder stands for the names and sizes of the wheels in it.
        """
        files = [os.environ.get(f"UV_{kind}", "") for kind in ("CONSTRAINT", "OVERRIDE", "EXCLUDE")]
        files = [*" ".join(files).split(), *filter(None, [self.requirements])]
        return list(self._files([*self.packages, *(f"-r {f}" for f in files)], self.root, set()))

    def digest(self, indexes: Indexes) -> str:
        # The same pin is another wheel on another index: torch has one for each CUDA version.
        facts = [sorted(self.packages), self.interpreter, platform.machine(), indexes.steering]
        try:
            files = self.local_files()
            facts += [_content(path) for path in (*files, *map(Path, indexes.wheel_folders))]
            if has_local_project(files):
                facts.append(str(self.root))  # an editable install serves only its own checkout
            if self.keep_pins:
                facts.append("keep_pins")
        except OSError as error:
            raise Unavailable(f"cannot read {error.filename}: {error.strerror}") from None
        return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()[:16]

    def _files(self, lines: Sequence[str], folder: Path, seen: set[Path]) -> Iterator[Path]:
        for line in (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines):
            nested, local = _NESTED.fullmatch(line), _LOCAL.match(line)
            if nested and "://" not in nested[1]:
                file = (folder / nested[1]).resolve()
                if file not in seen:
                    seen.add(file)
                    yield file
                    inner = decode(file.read_bytes(), "replace").splitlines()
                    yield from self._files(inner, file.parent, seen)
            elif links := _FIND_LINKS.fullmatch(line):
                places = (at / local_path(links[1]) for at in (folder, self.root))
                yield from filter(os.path.isdir, places)
            elif local and re.search(r"^\.|/|\.(whl|gz|zip)$", named := unquote(local[1].strip())):
                yield from _sources(self.root / named)


def has_local_project(files: Sequence[Path]) -> bool:
    return any(path.suffix == ".py" for path in files)


def _content(path: Path) -> list[str]:
    if path.is_dir():  # its wheels may be gigabytes, too much to read in every run
        return sorted(f"{file.name} {file.stat().st_size}" for file in path.glob("*.whl"))
    with path.open("rb") as file:
        return [path.name, hashlib.file_digest(file, "sha256").hexdigest()]


def _sources(path: Path) -> Iterator[Path]:
    if path.name.endswith(_ARCHIVES) and os.path.isfile(path):
        yield path
    yield from (file for file in walk_files(path, _has_no_source) if _SOURCE.fullmatch(file.name))


def _has_no_source(folder: Path) -> bool:
    return bool(_NOT_SOURCE.fullmatch(folder.name)) or is_tools_folder(folder)
