"""The packages that a lock file, a requirements file or a date stands for on this machine."""

import datetime
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.markers import Marker
from packaging.tags import sys_tags
from packaging.utils import canonicalize_name, parse_wheel_filename

from reprogate.envs.indexes import Indexes
from reprogate.envs.installer import Installer, Unreachable
from reprogate.envs.site_packages import applies
from reprogate.errors import Unavailable, UsageError
from reprogate.project.files import decode

_Entry = Mapping[str, Any]
_TABLE = re.compile(r"(?m)^\s*\[\[packages?\]\]")
_NAMED = re.compile(r"([\w.-]+)(?:\[.*?\])?(==\S+| @ \S+)")
_KINDS = "a requirements or freeze file, uv.lock, poetry.lock or pylock.toml"


@dataclass
class Lock:
    pins: dict[str, str] = field(default_factory=dict)  # `name==version` or `name @ url`, by name
    folders: list[Path] = field(default_factory=list)  # the user's own projects

    def version(self, name: str) -> str | None:
        return self.pins.get(name, "").partition("==")[2] or None

    def versions(self) -> dict[str, str]:
        return {name: self.version(name) or "" for name in self.pins}


def parse_date(text: str) -> str | None:
    try:
        return datetime.date.fromisoformat(text).isoformat() if "-" in text else None
    except ValueError:
        return None


def read_lock(given: str, requirements: Path | None, uv: Installer, python: str) -> Lock:
    """Read ``--good`` or ``--bad``, for a version of Python. A date resolves ``requirements``."""
    day = None if os.path.isfile(given) else parse_date(given)
    if day and requirements is None:
        raise UsageError(
            f"a date such as {given} needs --requirements FILE, to resolve as of then."
        )
    file = requirements if day and requirements else Path(given)
    try:
        text = decode(file.read_bytes(), "replace")
    except OSError as error:
        raise UsageError(
            f"cannot read {file}: {error.strerror}. Give {_KINDS}; a date such as 2025-01-31; or "
            "a PACKAGE and its versions."
        ) from None
    if _TABLE.search(text) and day:
        raise UsageError(
            f"{file} pins every package, so a date changes nothing. Give the unpinned."
        )
    try:
        if _TABLE.search(text):
            lock = _from_entries(_entries(tomllib.loads(text), python), file, uv.indexes)
        else:
            lock = _resolve(file.absolute(), uv, ["--exclude-newer", day] if day else [])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"{file} is damaged ({error}). Give {_KINDS}.") from None
    if not lock.pins:
        raise UsageError(f"{file} names no package. Give {_KINDS}.")
    return lock


def _resolve(file: Path, uv: Installer, flags: list[str]) -> Lock:
    try:
        try:
            lines = uv.compile(str(file), *flags)
        except Unavailable as error:
            if isinstance(error, Unreachable) or "No solution" not in str(error):
                raise
            # A real environment may hold pins that no resolver would put together.
            lines = uv.compile(str(file), "--overrides", str(file), *flags)
    except Unreachable:
        raise
    except Unavailable as error:
        day = f" as of {flags[-1]}" if flags else ""
        raise UsageError(f"cannot resolve {file.name}{day}: {error}") from None
    lock = Lock()
    for line in lines:
        if named := _NAMED.match(line):
            lock.pins[canonicalize_name(named[1])] = canonicalize_name(named[1]) + named[2]
            continue
        path = uv.root / line.removeprefix("-e ").removeprefix("file://")
        if path.is_file():
            name = canonicalize_name(re.split(r"-\d", path.name)[0])
            lock.pins[name] = f"{name} @ {path.resolve().as_uri()}"
        else:
            lock.folders.append(path)
    return lock


def _from_entries(entries: Iterable[_Entry], file: Path, indexes: Indexes) -> Lock:
    lock = Lock()
    for entry in entries:
        name, source = canonicalize_name(entry["name"]), entry.get("source", {})
        vcs, kind = entry.get("vcs", {}), source.get("type")
        git = source.get("git") or vcs.get("url") or (kind == "git" and source["url"])
        url = entry.get("archive", {}).get("url") or (kind in (None, "url") and source.get("url"))
        if folder := _folder(entry):
            lock.folders.append(Path(folder).absolute())
        elif (paths := _local_files(entry)) and not indexes.offer(name, file.parent / paths[0]):
            lock.pins[name] = f"{name} @ {_find_file(name, paths, file).as_uri()}"
        elif git:
            commit = source.get("resolved_reference") or vcs.get("commit-id") or git.split("#")[-1]
            lock.pins[name] = f"{name} @ git+{re.split('[?#]', git)[0]}@{commit}"
        else:
            lock.pins[name] = f"{name} @ {url}" if url else f"{name}=={entry['version']}"
    return lock


def _local_files(entry: _Entry) -> list[str]:
    """List the files on this machine that a package comes from. An index's would be another's."""
    source = entry.get("source", {})
    named = [source.get("path"), source.get("type") == "file" and source["url"]]
    if any(named):
        return list(filter(None, named))
    # uv names the files of a local folder of wheels from that folder.
    folder = source.get("registry", "")
    files = [entry.get("archive", {}), *entry.get("wheels", ()), entry.get("sdist", {})]
    paths = [each.get("path") or _path_in(each.get("url", "")) for each in files]
    return [os.path.join("" if "://" in folder else folder, path) for path in paths if path]


def _path_in(url: str) -> str | None:
    return url2pathname(urlsplit(url).path) if url.startswith("file:") else None


def _find_file(name: str, paths: list[str], lock: Path) -> Path:
    """Take the first that this machine can install. An old lock may have been copied elsewhere."""
    runs_here = {tag.platform for tag in sys_tags()}
    for file in (folder / path for path in paths for folder in (lock.parent, Path.cwd())):
        tags = parse_wheel_filename(file.name)[3] if file.suffix == ".whl" else None
        if file.is_file() and (tags is None or runs_here & {tag.platform for tag in tags}):
            return file.resolve()
    raise UsageError(
        f"{lock} takes {name} from the file {paths[0]}, which is not there. Put it there: a "
        "package of that name on an index may be somebody else's."
    )


def _folder(entry: _Entry) -> str | None:
    source = entry.get("source", {})
    named = [source.get(kind) for kind in ("editable", "virtual", "directory")]
    named += [
        entry.get("directory", {}).get("path"),
        source.get("type") == "directory" and source["url"],
    ]
    return next(filter(None, named), None)


def _entries(document: _Entry, python: str) -> Iterable[_Entry]:
    """Give the entries that a plain install takes here: with development groups, without extras."""

    def holds(marker: str | Mapping[str, str] | None) -> bool:
        if isinstance(marker, Mapping):  # Poetry's, for each group
            return any(map(holds, marker.values()))
        # pylock.toml's tests of extras and groups, as that install would answer them.
        text = re.sub(r"""['"][\w.-]+['"] in extras""", "os_name == ''", marker or "")
        text = re.sub(r"""['"][\w.-]+['"] in dependency_groups""", "os_name != ''", text)
        return not text or applies(Marker(text), python)

    entries = document.get("package") or document["packages"]
    if roots := [e for e in entries if {"editable", "virtual"} & e.get("source", {}).keys()]:
        return _reached(roots, entries, holds)
    # Before its format 2.1, Poetry kept a marker only with the package that has the requirement.
    wanted: dict[str, bool] = {}
    for needs in (e["dependencies"] for e in entries if isinstance(e.get("dependencies"), dict)):
        for name, need in needs.items():
            options = need if isinstance(need, list) else [need]
            here = any(isinstance(each, str) or holds(each.get("markers")) for each in options)
            wanted[canonicalize_name(name)] = here or wanted.get(canonicalize_name(name), False)
    return [
        entry
        for entry in entries
        if holds(entry.get("marker") or entry.get("markers")) and not entry.get("optional")
        if "groups" in entry or wanted.get(canonicalize_name(entry["name"]), True)
    ]


def _reached(
    roots: list[_Entry], entries: list[_Entry], holds: Callable[[str | None], bool]
) -> Iterator[_Entry]:
    """Follow uv.lock's requirements from its projects: it lists the packages of every platform."""
    waiting = [{"name": root["name"]} for root in roots]
    waiting += [need for r in roots for need in r.get("dev-dependencies", {}).get("dev", ())]
    seen = set()
    while waiting:
        need = waiting.pop()
        key = need["name"], need.get("version"), *need.get("extra", ())
        if key in seen or not holds(need.get("marker")):
            continue
        seen.add(key)
        for entry in entries:
            if entry["name"] == need["name"] and need.get("version") in (
                None,
                entry.get("version"),
            ):
                yield entry
                extras = entry.get("optional-dependencies", {})
                waiting += entry.get("dependencies", ())
                waiting += [each for name in need.get("extra", ()) for each in extras.get(name, ())]
