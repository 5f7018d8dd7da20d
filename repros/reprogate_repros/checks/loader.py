"""Reading what ELF and PE libraries need, and simulating the dynamic loader's search for it."""

from __future__ import annotations

import copy
import functools
import itertools
import mmap
import os
import re
import shutil
import struct
import subprocess
import sysconfig
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reprogate_repros.checks import knowledge

# For 32 and 64 bits: the file's machine and its table of segments; a segment's kind, offset,
# address and size; and a dynamic entry's tag and value.
_ELF_LAYOUTS = {32: ("18xH8xI10xHH", "III4xI", "iI"), 64: ("18xH12xQ14xHH", "I4xQQ8xQ", "qQ")}
_LOAD, _DYNAMIC, _STRING_TABLE = 1, 2, 5
_NAME_TAGS = {1: "needed", 14: "soname", 15: "rpath", 29: "runpath"}
_MULTIARCH = sysconfig.get_config_var("MULTIARCH") or ""
_DEFAULT_FOLDERS = [
    f"{top}/{sub}" for top in ("", "/usr") for sub in (f"lib/{_MULTIARCH}", "lib64", "lib")
]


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

    def would_lack(self, root: Path, opens: Sequence[str] = ()) -> list[str]:
        """List the further libraries that would be missing if this one were loaded too."""
        trial = copy.deepcopy(self)
        trial.load(root, opens)
        return [name for name in trial.missing if name not in self.missing]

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
    if cudnn is None:
        return []
    parts = knowledge.FACTS["cudnn_parts"].get(str(knowledge.major(name)), ())
    return [f"{cudnn[1]}_{part}{cudnn[2]}" for part in parts]
