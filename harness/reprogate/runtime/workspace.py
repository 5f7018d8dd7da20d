"""A workspace: where a user's program can run and leave every file of theirs as it was.

The program sees the whole machine as usual, at the usual paths. What it writes, renames or removes
changes only its own view, which is dropped afterwards.
"""

from __future__ import annotations

import contextlib
import fnmatch
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from reprogate.system.process_tree import short_path
from reprogate.system.view import MARK, View

_EVERYTHING = "/"
# In a Hugging Face cache, only these are downloads. The user's own files may lie beside them.
_HUB_ENTRIES = ("models--", "datasets--", "spaces--", ".locks/")


class Workspace:
    """Lasts for one training, which may be several launches. Leaving the block drops its changes.

    ``folder`` is ours, and the program may write there. So it may in each of ``writable``.
    """

    def __init__(self, folder: Path, writable: Iterable[str] = (), temporary: bool = False) -> None:
        self.folder = folder
        self.is_temporary = temporary
        self.store = Path(os.path.realpath(folder), "changes")
        self.is_traced = not os.path.exists(MARK)  # if not, an outer workspace protects the files
        self._opened = contextlib.ExitStack()
        self._has_fixed_paths = False
        self.store.mkdir()
        (folder / "tmp").mkdir()
        self.environ = {"TMPDIR": short_path(folder / "tmp", self._opened)}
        self._named = [_as_prefix(each) for each in (str(folder), *writable)]
        self._view = View(str(self.store), [*self._named, *_downloads(os.environ)])

    @classmethod
    def create(cls, writable: Iterable[str] = ()) -> Workspace:
        """Make one in a new temporary folder, which goes when it does."""
        return cls(Path(tempfile.mkdtemp(prefix="reprogate-")).resolve(), writable, True)

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, *_: object) -> None:
        self._view.release_memory()
        self._opened.close()
        for folder in [self.folder] if self.is_temporary else [self.store, self.folder / "tmp"]:
            shutil.rmtree(folder, ignore_errors=True)

    # Before a launch

    def place(self, path: Path, file: Path) -> None:
        """Have the program find one of our files at a path of the user's."""
        self.make_folder(path.parent)
        self._view.put(self._view.find(str(path), follow=False).path, os.path.realpath(file))
        self._has_fixed_paths = True

    def make_folder(self, path: Path) -> None:
        for folder in (*reversed(path.parents), path):
            if not (place := self._view.find(str(folder))).mode:
                os.mkdir(self._view.claim(place))

    def hide(self, path: Path) -> None:
        """Have the program find nothing at a path."""
        if (place := self._view.find(str(path), follow=False)).mode:
            self._view.hide(place.path)
            self._has_fixed_paths = True

    # Around a launch

    @property
    def can_go_untraced(self) -> bool:
        """Whether the user allows every write, and no path has to lead elsewhere."""
        allowed = _EVERYTHING in self._named or not self.is_traced
        return allowed and not self._has_fixed_paths

    def hand_over(self) -> None:
        self._view.save()

    def take_back(self) -> None:
        self._view = View.load(str(self.store))

    # After a launch

    def locate(self, path: Path) -> Path:
        """Return the real place of what the program knows by a path."""
        return Path(self._view.find(str(path)).real)

    def matching(self, pattern: Path) -> list[Path]:
        """List the paths that fit an absolute pattern, in which ``*`` is any part of a name."""
        found = [Path(pattern.anchor)]
        for part in pattern.parts[1:]:
            if "*" not in part:
                found = [each / part for each in found]
                continue
            folders = [(each, self._view.find(str(each))) for each in found]
            found = [
                path / name
                for path, folder in folders
                for entry in (self._view.listing(folder) if folder.is_folder else ())
                if fnmatch.fnmatchcase(name := os.path.basename(entry.path), part)
            ]
        return [each for each in found if self._view.find(str(each)).mode]

    def read(self) -> dict[Path, Path]:
        """Map each file that was read, in order, to the path by which the program named it."""
        return {Path(file): Path(named) for file, named in self._view.read.items()}

    def was_read(self, path: Path) -> bool:
        """Say whether the program read a file. If it was not traced, it may have."""
        folder = self._view.find(str(path.parent)).path
        return not self.is_traced or f"{folder}/{path.name}" in self._view.read

    def written(self) -> dict[Path, Path]:
        """Map each file that the program wrote, outside ``folder``, to its real place."""
        return {Path(path): Path(real) for path, real in self._view.written()}

    def missed(self) -> list[Path]:
        """List the hidden paths that the program looked for, the latest last."""
        return [Path(each) for each in self._view.missed]

    def is_shared(self, path: Path) -> bool:
        """Say whether a path is written in place: it is ours, a download, or ``writable``."""
        return self._view.is_own(str(path))


def _as_prefix(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path)).rstrip("/") + "/"


def _downloads(environ: Mapping[str, str]) -> Iterator[str]:
    """Yield the starts of the paths at which model hubs keep their downloads."""
    cache = environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = environ.get("HF_HOME") or f"{cache}/huggingface"
    named = map(environ.get, ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE"))
    for hub in filter(None, (f"{home}/hub", environ.get("SENTENCE_TRANSFORMERS_HOME"), *named)):
        yield from (_as_prefix(hub) + entry for entry in _HUB_ENTRIES)
    yield _as_prefix(environ.get("HF_XET_CACHE") or f"{home}/xet")
    yield _as_prefix((environ.get("TORCH_HOME") or f"{cache}/torch") + "/hub")
