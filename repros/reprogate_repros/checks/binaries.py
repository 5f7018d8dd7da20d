"""Reading what an ELF or PE library needs, without loading it."""

from __future__ import annotations

import functools
import itertools
import mmap
import os
import struct
from dataclasses import dataclass
from pathlib import Path

# For 32 and 64 bits: the file's machine and its table of segments; a segment's kind, offset,
# address and size; and a dynamic entry's tag and value.
_ELF_LAYOUTS = {32: ("18xH8xI10xHH", "III4xI", "iI"), 64: ("18xH12xQ14xHH", "I4xQQ8xQ", "qQ")}
_LOAD, _DYNAMIC, _STRING_TABLE = 1, 2, 5
_NAME_TAGS = {1: "needed", 14: "soname", 15: "rpath", 29: "runpath"}


class Damaged(Exception):
    """A file cannot be read as a library. The message says why."""


@dataclass(frozen=True)
class Binary:
    windows: bool
    machine: str
    needed: tuple[str, ...]
    soname: str | None = None
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()


@functools.cache
def read_binary(path: Path) -> Binary:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic != b"\x7fELF" and magic[:2] != b"MZ":
            raise Damaged("it is not a library" if magic else "it is empty")
        return _read_elf(path) if magic == b"\x7fELF" else _read_pe(path)
    except Damaged:
        raise
    except PermissionError:
        raise Damaged("permission to read it is denied") from None
    except Exception:  # the parsers raise many kinds on a short file
        raise Damaged("it is truncated or corrupt") from None


def _read_elf(path: Path) -> Binary:
    """Read the dynamic segment alone. pyelftools reads every section, a hundred times as slowly."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        bits, order = 32 * data[4], "<" if data[5] == 1 else ">"
        header, segment, entry = (struct.Struct(order + each) for each in _ELF_LAYOUTS[bits])
        number, table, step, count = header.unpack_from(data)
        segments = [segment.unpack_from(data, table + step * at) for at in range(count)]
        if any(offset + size > len(data) for _, offset, _, size in segments):
            raise Damaged("it is truncated")
        dynamic = b"".join(data[at : at + n] for kind, at, _, n in segments if kind == _DYNAMIC)
        entries = list(itertools.takewhile(lambda each: each[0], entry.iter_unpack(dynamic)))
        address = dict(entries).get(_STRING_TABLE, 0)
        tags: dict[str, list[str]] = {name: [] for name in _NAME_TAGS.values()}
        for tag, value in (each for each in entries if each[0] in _NAME_TAGS):
            start = value + next(
                offset + address - base
                for kind, offset, base, size in segments
                if kind == _LOAD and base <= address < base + size
            )
            tags[_NAME_TAGS[tag]].append(os.fsdecode(data[start : data.find(b"\0", start)]))
    machine = f"{number}/{bits}"

    def folders(kind: str) -> tuple[str, ...]:
        origin = str(path.parent)
        entries = [entry for value in tags[kind] for entry in value.split(":") if entry]
        return tuple(e.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for e in entries)

    soname = next(iter(tags["soname"]), None)
    return Binary(
        False, machine, tuple(tags["needed"]), soname, folders("rpath"), folders("runpath")
    )


def _read_pe(path: Path) -> Binary:
    import pefile

    with pefile.PE(str(path), fast_load=True) as pe:
        if any(s.PointerToRawData + s.SizeOfRawData > path.stat().st_size for s in pe.sections):
            raise Damaged("it is truncated")
        kinds = ("IMPORT", "DELAY_IMPORT")
        directories = [pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{kind}"] for kind in kinds]
        pe.parse_data_directories(directories, import_dllnames_only=True)
        entries = [entry for kind in kinds for entry in getattr(pe, f"DIRECTORY_ENTRY_{kind}", ())]
        needed = tuple(entry.dll.decode(errors="replace") for entry in entries)
        return Binary(True, str(pe.FILE_HEADER.Machine), needed)
