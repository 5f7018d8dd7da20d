"""Correcting the listing of a folder in which the view has added or removed names."""

from __future__ import annotations

import errno
import os
import struct

from ..view import View
from .ptrace import Call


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
