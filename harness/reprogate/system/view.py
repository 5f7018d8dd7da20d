"""A copy-on-write view of the file system: it reads as the real one, and keeps its changes apart.

The view is a table from paths, as a program knows them, to the places where they really are. A path
that is not in the table lies where its folder does. A file that is written gets a place in the
store, and one that is removed gets a place where nothing is. So the cost depends on what a program
changes, and not on the size of the user's folders.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MARK = "/.reprogate-workspace"  # a path that exists only in a view
_KERNEL = ("/dev/", "/proc/", "/sys/")
_MEMORY = "/dev/shm/"  # holds ordinary files, whose copies must stay in memory too
_MOST_LINKS = 40
_STATE = "view.json"


class Place(NamedTuple):
    """Where a path leads, with its links resolved."""

    path: str  # as the program knows it
    real: str
    mode: int  # 0 if nothing is there
    redirected: bool = False  # the kernel would not get here from the path as it was given
    error: int = 0  # why nothing can be created here

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


_ROOT = Place("", "", stat.S_IFDIR)


def refuse(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class View:
    """The view whose changes lie in the folder ``store``.

    Real paths that start with one of ``writable`` are changed in place. The methods raise
    ``OSError`` as the system calls would.
    """

    def __init__(self, store: str, writable: Sequence[str]) -> None:
        self.store = store
        self.writable = tuple(writable)
        self.process = "self"  # the one that /proc/self stands for
        self.read: dict[str, str] = {}  # each file that was opened to read, and the path given
        self.missed: list[str] = []  # the removed paths that were looked for, the latest last
        self._table: dict[str, str] = {MARK: store}
        self._names: dict[str, set[str]] = {}  # the table's entries in each folder
        self._paths: dict[str, str] = {}  # the table, reversed
        self._slots = 0
        self._folders: dict[str, Place] = {}  # a cache
        self._in_memory = f"{_MEMORY}reprogate-{os.stat(store).st_ino}-"

    # Looking

    def find(self, path: str, follow: bool = True, links: int = 0) -> Place:
        """Resolve an absolute path. ``follow`` says whether to follow a link at its end."""
        above, _, name = path.rpartition("/")
        folder = self._folders.get(above) or self._find_folder(above, links)
        if not folder.is_folder:
            error = folder.error or (errno.ENOTDIR if folder.mode else errno.ENOENT)
            real = f"{folder.real}/{name}"
            return Place(f"{folder.path}/{name}", real, 0, folder.redirected, error)
        if name in ("", "."):
            return folder
        if name == "..":
            return self._via(folder.redirected, folder.path.rpartition("/")[0] + "/", links)
        if folder.path == "/proc" and name in ("self", "thread-self"):
            name = self.process
        place = self._inside(folder, name)
        if not (follow and stat.S_ISLNK(place.mode)):
            return place
        if links > _MOST_LINKS:
            raise refuse(errno.ELOOP)
        target = os.readlink(place.real)
        if place.path.startswith("/proc/"):
            if not (target.startswith("/") and os.path.exists(target)):
                return place  # a pipe, or a file with no name
            return self._via(True, self.path_of(target), links + 1)
        onward = target if target.startswith("/") else f"{folder.path}/{target}"
        return self._via(place.redirected, onward, links + 1)

    def path_of(self, real: str) -> str:
        """Return the path by which the program knows a real one, such as its working folder."""
        above = real
        while self._paths and above:
            if above in self._paths:
                return self._paths[above] + real[len(above) :]
            above = above.rpartition("/")[0]
        return real

    def changed_names(self, folder: str) -> set[str]:
        """Return the names in a folder for which its real listing is wrong."""
        return self._names.get(folder.rstrip("/"), set())

    def listing(self, folder: Place) -> list[Place]:
        names = {*os.listdir(folder.real or "/"), *self.changed_names(folder.path)}
        return [each for each in (self._inside(folder, n) for n in sorted(names)) if each.mode]

    def is_own(self, real: str) -> bool:
        """Say whether a real path may be changed."""
        path = real + "/"
        if path.startswith((self.store + "/", self._in_memory, *self.writable)):
            return True
        return path.startswith(_KERNEL) and not path.startswith(_MEMORY)

    def written(self) -> Iterator[tuple[str, str]]:
        """Yield the path and the real place of each file in the store."""
        for path, real in list(self._table.items()):
            if path == MARK or not real.startswith(self.store + "/") or os.path.islink(real):
                continue
            if os.path.isfile(real):
                yield path, real
            for folder, _, names in os.walk(real):
                for file in (f"{folder}/{name}" for name in sorted(names)):
                    inner = path + file[len(real) :]
                    if inner not in self._table and stat.S_ISREG(_mode(file)):
                        yield inner, file

    # Changing

    def claim(self, place: Place, content: bool = True) -> str:
        """Return a real path at which a file may be made or changed, copying it there if needed."""
        if place.error:
            raise refuse(place.error)
        if self.is_own(place.real):
            if place.redirected and not place.mode:  # a writable path, in a folder of the view's
                os.makedirs(os.path.dirname(place.real), exist_ok=True)
            return place.real
        slot = self._new_slot(place.path)
        if stat.S_ISLNK(place.mode) or (stat.S_ISREG(place.mode) and content):
            shutil.copy2(place.real, slot, follow_symlinks=False)
        elif stat.S_ISREG(place.mode):
            os.close(os.open(slot, os.O_CREAT | os.O_WRONLY))
            os.chmod(slot, stat.S_IMODE(place.mode))
        elif place.mode:
            raise refuse(errno.EPERM)
        self.put(place.path, slot)
        return slot

    def put(self, path: str, real: str) -> None:
        """Have a path lead to a real place."""
        folder, _, name = path.rpartition("/")
        self._table[path] = real
        self._paths[real] = path
        self._names.setdefault(folder, set()).add(name)

    def hide(self, path: str) -> str:
        """Make a path lead nowhere. Return the real place that it has from now on."""
        self._take_below(path)
        slot = self._new_slot(path)
        self.put(path, slot)
        self._folders.clear()
        return slot

    def remove(self, place: Place, as_folder: bool) -> None:
        if not place.mode:
            raise refuse(place.error or errno.ENOENT)
        if place.is_folder != as_folder:
            raise refuse(errno.ENOTDIR if as_folder else errno.EISDIR)
        if self._is_plain(place):
            (os.rmdir if as_folder else os.unlink)(place.real)
            self._forget_folders(place)
        elif as_folder and self.listing(place):
            raise refuse(errno.ENOTEMPTY)
        else:
            self.hide(place.path)

    def rename(self, old: Place, new: Place) -> None:
        if not old.mode or new.error:
            raise refuse(old.error or new.error or errno.ENOENT)
        if old.path == new.path:
            return
        if new.path.startswith(old.path + "/"):
            raise refuse(errno.EINVAL)
        if new.mode and old.is_folder != new.is_folder:
            raise refuse(errno.ENOTDIR if old.is_folder else errno.EISDIR)
        if new.is_folder and self.listing(new):
            raise refuse(errno.ENOTEMPTY)
        if self._is_shared(new.real):
            if old.is_folder and not self._is_plain(old):
                raise refuse(errno.EXDEV)  # programs answer this by copying
            os.rename(self.claim(old), self.claim(new))
        elif self._is_plain(old):
            os.rename(old.real, new.real if self._is_plain(new) else self.hide(new.path))
        else:  # whatever its size, only the table changes
            below = self._take_below(old.path)
            self.hide(old.path)
            self._take_below(new.path)
            for inner, real in {"": old.real, **below}.items():
                self.put(new.path + inner, real)
        self._forget_folders(old)
        self._forget_folders(new)

    def alias(self, old: Place, new: Place) -> None:
        """Stand in for a hard link to a file of the user's, through which it could be changed."""
        if new.mode or new.error:
            raise refuse(new.error or errno.EEXIST)
        if self._is_shared(new.real):
            shutil.copy2(old.real, self.claim(new), follow_symlinks=False)
            return
        self.put(new.path, old.real)
        del self._paths[old.real]

    # Passing between processes

    def save(self) -> None:
        state = [self.writable, self._table, self._paths, self._slots, self.read, self.missed]
        with open(f"{self.store}/{_STATE}", "w", encoding="ascii") as file:
            file.write(json.dumps(state))

    @classmethod
    def load(cls, store: str) -> View:
        with open(f"{store}/{_STATE}", encoding="ascii") as file:
            writable, table, paths, slots, read, missed = json.load(file)
        view = cls(store, writable)
        for path in table.keys() - {MARK}:
            view.put(path, table[path])
        view._paths, view._slots, view.read, view.missed = paths, slots, read, missed
        return view

    def release_memory(self) -> None:
        """Remove the copies that lie outside the store."""
        for real in (each for each in self._paths if each.startswith(self._in_memory)):
            shutil.rmtree(real, ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(real)

    def _find_folder(self, path: str, links: int) -> Place:
        folder = self.find(path, True, links) if path else _ROOT
        if folder.is_folder and not path.startswith(_KERNEL):  # those differ for each process
            self._folders[path] = folder
        return folder

    def _via(self, redirected: bool, path: str, links: int) -> Place:
        place = self.find(path, True, links)
        return place._replace(redirected=True) if redirected else place

    def _inside(self, folder: Place, name: str) -> Place:
        path = f"{folder.path}/{name}"
        if real := self._table.get(path):
            mode = _mode(real)
            if not mode:
                self.missed = [*(each for each in self.missed[-50:] if each != path), path]
            return Place(path, real, mode, True)
        starts_sharing = folder.redirected and self._is_shared(path)
        starts_sharing = starts_sharing and not self._is_shared(folder.path)
        real = path if starts_sharing else f"{folder.real}/{name}"
        return Place(path, real, _mode(real), folder.redirected)

    def _is_shared(self, real: str) -> bool:
        """Say whether a place outlasts the view, so that what is put there must really be there."""
        return (real + "/").startswith(self.writable) and not real.startswith(self.store + "/")

    def _is_plain(self, place: Place) -> bool:
        """Say whether a place may be changed, and holds just what it seems to."""
        if not self.is_own(place.real):
            return False
        inside = place.path + "/"
        return not (place.is_folder and any((f + "/").startswith(inside) for f in self._names))

    def _take_below(self, path: str) -> dict[str, str]:
        """Take the entries within a folder out of the table. Return them by relative path."""
        taken = {}
        for folder in [f for f in self._names if (f + "/").startswith(path + "/")]:
            for inner in (f"{folder}/{name}" for name in self._names.pop(folder)):
                taken[inner[len(path) :]] = self._table.pop(inner)
        return taken

    def _forget_folders(self, changed: Place) -> None:
        if not stat.S_ISREG(changed.mode):
            self._folders.clear()

    def _new_slot(self, path: str) -> str:
        self._slots += 1
        in_memory = path.rpartition("/")[0] + "/" == _MEMORY
        return f"{self._in_memory if in_memory else self.store + '/'}{self._slots}"


def _mode(real: str) -> int:
    try:
        return os.lstat(real).st_mode
    except OSError:
        return 0
