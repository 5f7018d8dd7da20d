"""A probe's venv: one release installed, and links to everything else that is held fixed.

uv is done with the venv before the first link is made, so it can never change the held packages.
"""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from reprogate.api.checks import Survey
from reprogate.environments.cache import Entry, Venvs, cache_folder
from reprogate.environments.indexes import Indexes
from reprogate.environments.installer import Installer
from reprogate.environments.site_packages import recorded_files, site_packages


@dataclass(frozen=True)
class Layer:
    python: Path
    packages: dict[str, str]  # what was installed for this probe, by name
    conflicts: list[str]  # what the release asks for, that the held packages do not give


@contextlib.contextmanager
def layer(
    package: str, version: str, held: Survey, root: Path, indexes: Indexes
) -> Iterator[Layer]:
    """Make the venv, and remove it afterwards.

    :raises Unavailable: if the release cannot be installed.
    """
    fixed = {name: each for name, each in held.packages.items() if name not in (package, "python")}
    made: list[Layer] = []

    def build(installer: Installer) -> None:
        installer.create(str(held.python))
        excludes = installer.venv / "held.txt"
        excludes.write_text("\n".join(fixed))
        holding = ["--excludes", str(excludes)] if fixed else []
        installer.install(*holding, "--only-binary", package, "--", f"{package}=={version}")
        own = site_packages(installer.venv) or installer.venv
        added = list(importlib.metadata.distributions(path=[str(own)]))
        versions = {str(canonicalize_name(each.name)): each.version for each in added}
        needs = [need for each in added for need in each.requires or ()]
        conflicts = list(_conflicts(needs, fixed, held.packages["python"]))
        for folder in held.paths:
            _link_packages(folder, own, package, installer.python)
        made.append(Layer(installer.python, versions, conflicts))

    key = secrets.token_hex(8)
    try:
        with contextlib.closing(Venvs()) as venvs:
            venvs.ensure(key, f"{package}=={version}", root, indexes, build)
            yield made[0]
    finally:
        with contextlib.suppress(OSError):
            Entry(cache_folder() / key, None, 0).remove()


def _conflicts(needs: list[str], fixed: dict[str, str], python: str) -> Iterator[str]:
    markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    for text in needs:
        with contextlib.suppress(InvalidRequirement, ValueError):
            need = Requirement(text)
            have = fixed.get(canonicalize_name(need.name))
            applies = not need.marker or need.marker.evaluate({**markers, "extra": ""})
            if have and applies and not need.specifier.contains(have, prereleases=True):
                yield f"it needs {need.name}{need.specifier}, and {have} is held"


def _link_packages(source: Path, own: Path, package: str, python: Path) -> None:
    """Link all of ``source`` but the package, and whatever else owns the same files."""
    installed = {file for each in own.glob("*.dist-info") for file in recorded_files(each)}
    hidden: set[PurePath] = set()
    native: set[PurePath] = set()
    distributions = list(source.glob("*.dist-info"))
    for metadata in distributions:
        files = recorded_files(metadata)
        same = canonicalize_name(metadata.name.partition("-")[0]) == package
        # NVIDIA's wheels all hold one empty nvidia/__init__.py, and are no rivals for that.
        if same or len(installed.intersection(files)) > 3:
            hidden |= {PurePath(metadata.name), *map(PurePath, files)}
            continue
        native |= {PurePath(file) for file in files if ".so" in file}
        for script in (file for file in files if file.startswith("../") and "/bin/" in file):
            _copy_script(source / script, python)
    # A library finds its neighbours from its own folder, which a link would put in the source.
    real = {parent for file in hidden | native for parent in file.parents}
    if distributions:
        _link(source, own, PurePath(), real, hidden)


def _link(
    source: Path, own: Path, at: PurePath, real: set[PurePath], hidden: set[PurePath]
) -> None:
    for name in os.listdir(source / at):
        inner, twin = at / name, own / at / name
        if inner in hidden or twin.is_symlink():
            continue
        if (source / inner).is_dir() and (inner in real or twin.is_dir()):
            twin.mkdir(exist_ok=True)
            _link(source, own, inner, real, hidden)
            # An empty folder of the hidden release would still import, as a namespace package.
            with contextlib.suppress(OSError):
                twin.rmdir()
        elif not (twin.exists() or (name == "__pycache__" and at / "__init__.py" in hidden)):
            twin.symlink_to(source / inner)


def _copy_script(script: Path, python: Path) -> None:
    """Make a held package's command, such as ``pytest``, run in the probe's Python."""
    twin = python.with_name(script.name)
    with contextlib.suppress(OSError), script.open("rb") as file:
        first, second = file.readline(500), file.readline(5000)
        wrapped = second.startswith(b"'''exec'")  # how a long path, or one with spaces, is written
        if twin.exists():
            return
        if not (first.startswith(b"#!") and (wrapped or b"python" in first)):
            twin.symlink_to(script.resolve())
            return
        body = file.read().partition(b"\n")[2] if wrapped else second + file.read()
        start = b"#!/bin/sh\n'''exec' \"$(dirname \"$0\")/python\" \"$0\" \"$@\"\n' '''\n"
        twin.write_bytes(start + body)
        twin.chmod(0o755)
