"""What each system call that names a file does in a view.

A call that could change a file runs only on a real path that the view has claimed. Any error on
the way becomes the call's result, so nothing is let through in doubt.
"""

from __future__ import annotations

import errno
import os
import stat
import struct
import time
from collections.abc import Callable
from functools import partial
from typing import Optional

from ..view import Place, View, refuse
from .ptrace import Call

# The indexes of a call's arguments that hold a folder's descriptor and a path from there.
Named = tuple[Optional[int], int]
_FIRST: Named = (None, 0)
_SECOND: Named = (None, 1)
_AT: Named = (0, 1)

_WORKING_FOLDER = -100
_NO_FOLLOW, _REMOVE_FOLDER, _FOLLOW = 0x100, 0x200, 0x400
_NO_REPLACE = 1
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_UNIX_SOCKET = struct.pack("H", 1)
_LONGEST_SOCKET = 107
_TIME_IN_STAT, _TIME_IN_STATX = 88, 112  # where each has the time of the last change
_MOST_ARGUMENTS = 1 << 15


class Calls:
    """Has a handler for each of these system calls."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._changed_at: dict[str, tuple[int, int]] = {}  # a folder's changed names, and when

    def handlers(self) -> dict[str, Callable[[Call], None]]:
        look, status, change, create = self._look, self._status, self._change, self._create
        listings = Listings(self._view)
        table: dict[str, Callable[[Call], None]] = {
            "open": lambda c: self._open(c, _FIRST, c.integer(1)),
            "openat": lambda c: self._open(c, _AT, c.integer(2)),
            "creat": lambda c: self._open(c, _FIRST, os.O_CREAT | _WRITING),
            "stat": lambda c: status(c, _FIRST, True, c.arguments[1] + _TIME_IN_STAT),
            "lstat": lambda c: status(c, _FIRST, False, c.arguments[1] + _TIME_IN_STAT),
            "newfstatat": lambda c: status(c, _AT, _follows(c, 3), c.arguments[2] + _TIME_IN_STAT),
            "statx": lambda c: status(c, _AT, _follows(c, 2), c.arguments[4] + _TIME_IN_STATX),
            "access statfs chdir getxattr listxattr": lambda c: look(c, _FIRST, True),
            "lgetxattr llistxattr": lambda c: look(c, _FIRST, False),
            "faccessat faccessat2 execveat": lambda c: look(c, _AT, True),
            "inotify_add_watch": lambda c: look(c, _SECOND, True),
            "readlink": partial(self._read_link, named=_FIRST),
            "readlinkat": partial(self._read_link, named=_AT),
            "getcwd": self._working_folder,
            "getdents64": listings.getdents,
            "getdents": partial(listings.getdents, old_layout=True),
            "execve": self._execute,
            "mkdir mknod": lambda c: create(c, _FIRST),
            "mkdirat mknodat": lambda c: create(c, _AT),
            "symlink": lambda c: create(c, _SECOND),
            "symlinkat": lambda c: create(c, (1, 2)),
            "link": lambda c: self._link(c, _FIRST, _SECOND, False),
            "linkat": lambda c: self._link(c, _AT, (2, 3), bool(c.integer(4) & _FOLLOW)),
            "unlink": lambda c: self._remove(c, _FIRST, False),
            "rmdir": lambda c: self._remove(c, _FIRST, True),
            "unlinkat": lambda c: self._remove(c, _AT, bool(c.integer(2) & _REMOVE_FOLDER)),
            "rename": lambda c: self._rename(c, _FIRST, _SECOND, 0),
            "renameat": lambda c: self._rename(c, _AT, (2, 3), 0),
            "renameat2": lambda c: self._rename(c, _AT, (2, 3), c.integer(4)),
            "truncate": self._truncate,
            "chmod chown utime utimes setxattr removexattr": lambda c: change(c, _FIRST),
            "lchown lsetxattr lremovexattr": lambda c: change(c, _FIRST, False),
            "fchmodat futimesat": lambda c: change(c, _AT),
            "fchmodat2 utimensat": lambda c: change(c, _AT, _follows(c, 3)),
            "fchownat": lambda c: change(c, _AT, _follows(c, 4)),
            "fchmod fchown fsetxattr fremovexattr": self._change_open_file,
            "bind": partial(self._socket, creates=True),
            "connect": partial(self._socket, creates=False),
        }
        return {name: handler for names, handler in table.items() for name in names.split()}

    def _absolute(self, call: Call, path: str, folder: int = _WORKING_FOLDER) -> str:
        self._view.process = str(call.thread)
        if path.startswith("/"):
            return path
        link = "cwd" if folder == _WORKING_FOLDER else f"fd/{folder}"
        if not path:
            if folder == _WORKING_FOLDER:
                raise refuse(errno.ENOENT)
            return f"/proc/{call.thread}/{link}"
        try:
            return f"{self._view.path_of(os.readlink(f'/proc/{call.thread}/{link}'))}/{path}"
        except FileNotFoundError:
            raise refuse(errno.EBADF) from None

    def _given(self, call: Call, named: Named) -> str:
        folder = _WORKING_FOLDER if named[0] is None else call.integer(named[0])
        return self._absolute(call, call.text(named[1]), folder)

    def _entry(self, call: Call, named: Named) -> Place:
        """Find a name in its folder, without following it."""
        return self._view.find(self._given(call, named).rstrip("/") or "/", follow=False)

    def _send(self, call: Call, named: Named, place: Place, real: str) -> None:
        if place.redirected or real != place.real:
            call.set(named[1], call.push_text(real or "/"))

    def _look(self, call: Call, named: Named, follow: bool) -> None:
        place = self._view.find(self._given(call, named), follow)
        self._send(call, named, place, place.real)

    def _status(self, call: Call, named: Named, follow: bool, time_at: int) -> None:
        """Also give a changed folder a new time: Python lists it again only if it has one."""
        place = self._view.find(self._given(call, named), follow)
        self._send(call, named, place, place.real)
        if changes := place.is_folder and len(self._view.changed_names(place.path)):
            if self._changed_at.get(place.path, (0, 0))[0] != changes:
                self._changed_at[place.path] = changes, time.time_ns()
            when = struct.pack("qq", *divmod(self._changed_at[place.path][1], 10**9))

            def with_time(result: int) -> int:
                if result == 0:
                    call.write(time_at, when)
                return result

            call.afterwards = with_time

    def _open(self, call: Call, named: Named, flags: int) -> None:
        view, given = self._view, self._given(call, named)
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        place = view.find(given, follow=not (exclusive or flags & os.O_NOFOLLOW))
        real, is_file = place.real, stat.S_ISREG(place.mode)
        if exclusive and place.mode:
            raise refuse(errno.EEXIST)
        if is_file and not flags & (os.O_WRONLY | os.O_TRUNC):
            self._note_read(place, given)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            real = real if view.is_own(real) or not place.is_folder else view.store
        elif flags & _WRITING and is_file:
            real = view.claim(place, content=not flags & os.O_TRUNC)
        elif flags & os.O_CREAT and not place.mode:
            real = view.claim(place)
        self._send(call, named, place, real)

    def _note_read(self, place: Place, given: str) -> None:
        """Note a file that the program did not make itself."""
        if place.real == place.path or not place.real.startswith(self._view.store):
            self._view.read.setdefault(place.path, os.path.normpath(given))

    def _create(self, call: Call, named: Named) -> None:
        place = self._entry(call, named)
        if place.mode:
            raise refuse(errno.EEXIST)
        self._send(call, named, place, self._view.claim(place))

    def _truncate(self, call: Call) -> None:
        place = self._view.find(self._given(call, _FIRST))
        is_file = stat.S_ISREG(place.mode)  # the kernel refuses anything else
        real = self._view.claim(place, content=bool(call.arguments[1])) if is_file else place.real
        self._send(call, _FIRST, place, real)

    def _change(self, call: Call, named: Named, follow: bool = True) -> None:
        """Change a file's mode, owner or times. Those of the user's folders stay."""
        if named[0] is not None and call.integer(0) != _WORKING_FOLDER and not call.text(1):
            self._change_open_file(call)
            return
        place = self._view.find(self._given(call, named), follow)
        if not place.mode:
            raise refuse(place.error or errno.ENOENT)
        if self._view.is_own(place.real) or stat.S_ISREG(place.mode):
            self._send(call, named, place, self._view.claim(place))
        else:
            call.answer(0)

    def _change_open_file(self, call: Call) -> None:
        real = os.readlink(f"/proc/{call.thread}/fd/{call.integer(0)}")
        if real.startswith("/") and not self._view.is_own(real):
            call.answer(0)

    def _remove(self, call: Call, named: Named, as_folder: bool) -> None:
        self._view.remove(self._entry(call, named), as_folder)
        call.answer(0)

    def _rename(self, call: Call, source: Named, destination: Named, flags: int) -> None:
        old, new = self._entry(call, source), self._entry(call, destination)
        if flags & ~_NO_REPLACE:
            raise refuse(errno.EINVAL)  # as on a file system that cannot swap two names
        if flags and new.mode:
            raise refuse(errno.EEXIST)
        self._view.rename(old, new)
        self._note_read(old, old.path)
        call.answer(0)

    def _link(self, call: Call, source: Named, destination: Named, follow: bool) -> None:
        old = self._view.find(self._given(call, source), follow or not call.text(source[1]))
        if not old.mode or old.is_folder:
            raise refuse(errno.EPERM if old.mode else errno.ENOENT)
        self._note_read(old, old.path)
        if self._view.is_own(old.real):
            self._send(call, source, old, old.real)
            self._create(call, destination)
        else:
            self._view.alias(old, self._entry(call, destination))
            call.answer(0)

    def _read_link(self, call: Call, named: Named) -> None:
        place = self._view.find(self._given(call, named), follow=False)
        if place.path.startswith("/proc/") and stat.S_ISLNK(place.mode):
            real = os.readlink(place.real)
            if (path := self._view.path_of(real)) != real:
                known = os.fsencode(path)[: call.integer(named[1] + 2)]
                call.write(call.arguments[named[1] + 1], known)
                call.answer(len(known))
        else:
            self._send(call, named, place, place.real)

    def _working_folder(self, call: Call) -> None:
        real = os.readlink(f"/proc/{call.thread}/cwd")
        if (path := self._view.path_of(real)) != real:
            known = os.fsencode(path) + b"\0"
            if len(known) > call.arguments[1]:
                raise refuse(errno.ERANGE)
            call.write(call.arguments[0], known)
            call.answer(len(known))

    def _execute(self, call: Call) -> None:
        """Start a script's interpreter here, since the kernel would look for it past the view."""
        given = self._given(call, _FIRST)
        place, words = self._view.find(given), []
        if stat.S_ISREG(place.mode) and os.access(place.real, os.R_OK | os.X_OK):
            self._note_read(place, given)
            with open(place.real, "rb") as file:
                line = file.readline(256)
            words = os.fsdecode(line[2:]).strip().split(None, 1) if line[:2] == b"#!" else []
        interpreter = self._view.find(self._absolute(call, words[0])) if words else place
        if not (words and (place.redirected or interpreter.redirected)):
            self._send(call, _FIRST, place, place.real)
            return
        pointers = [*map(call.push_text, words), call.arguments[0]]
        while pointers[-1] and len(pointers) < _MOST_ARGUMENTS:
            at = call.arguments[1] + 8 * (len(pointers) - len(words))
            pointers += struct.unpack("Q", call.read(at, 8))
        call.set(1, call.push(struct.pack(f"{len(pointers)}Q", *pointers)))
        call.set(0, call.push_text(interpreter.real))

    def _socket(self, call: Call, creates: bool) -> None:
        address = call.read(call.arguments[1], min(max(call.integer(2), 0), 128))
        name = os.fsdecode(address[2:].partition(b"\0")[0])
        if not (address.startswith(_UNIX_SOCKET) and name):
            return
        place = self._view.find(self._absolute(call, name), follow=not creates)
        if creates and place.mode:
            raise refuse(errno.EADDRINUSE)
        real = self._view.claim(place) if creates else place.real
        if real != place.path:
            encoded = os.fsencode(real)
            if len(encoded) > _LONGEST_SOCKET:
                raise refuse(errno.ENAMETOOLONG)
            call.set(1, call.push(_UNIX_SOCKET + encoded + b"\0"))
            call.set(2, len(encoded) + 3)


def _follows(call: Call, flags: int) -> bool:
    return not call.integer(flags) & _NO_FOLLOW


class Listings:
    """Drops changed names from the kernel's entries, and adds those that exist after the last."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._to_add: dict[tuple[int, int], list[bytes]] = {}  # by thread and descriptor

    def getdents(self, call: Call, old_layout: bool = False) -> None:
        key = call.thread, call.integer(0)
        folder = self._view.path_of(os.readlink(f"/proc/{key[0]}/fd/{key[1]}"))
        changed = self._view.changed_names(folder)
        if not changed:
            return
        address, room = call.arguments[1], call.integer(2)

        def corrected(size: int) -> int:
            if size < 0:
                return size
            if size:
                self._to_add.pop(key, None)
                entries = _without(call.read(address, size), changed, old_layout)
            else:
                if key not in self._to_add:
                    self._to_add[key] = self._entries(folder, changed, old_layout)
                waiting, entries = self._to_add[key], b""
                while waiting and len(entries) + len(waiting[-1]) <= room:
                    entries += waiting.pop()
                if waiting and not entries:
                    return -errno.EINVAL
            call.write(address, entries)
            return len(entries)

        call.afterwards = corrected

    def _entries(self, folder: str, names: set[str], old_layout: bool) -> list[bytes]:
        places = {name: self._view.find(f"{folder}/{name}", follow=False) for name in names}
        return [
            _entry(name, os.lstat(place.real).st_ino, place.mode >> 12, old_layout)
            for name, place in sorted(places.items())
            if place.mode
        ]


def _without(entries: bytes, names: set[str], old_layout: bool) -> bytes:
    kept, at = [], 0
    while at < len(entries):
        end = at + struct.unpack_from("H", entries, at + 16)[0]
        if os.fsdecode(entries[at + 19 - old_layout : end].partition(b"\0")[0]) not in names:
            kept.append(entries[at:end])
        at = end
    # No bytes at all would mean the end of the folder. Every reader passes over a dot.
    return b"".join(kept) or _entry(".", 1, 4, old_layout)


def _entry(name: str, inode: int, kind: int, old_layout: bool) -> bytes:
    encoded = os.fsencode(name)
    size = len(encoded) + 20 + 7 & ~7
    padded = encoded.ljust(size - 19, b"\0")
    body = padded + bytes([kind]) if old_layout else bytes([kind]) + padded
    return struct.pack("QqH", inode, 0, size) + body
