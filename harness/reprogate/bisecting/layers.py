"""The venv for one probe: the release under test, plus links to the packages held fixed."""

import contextlib
import importlib.metadata
import os
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from reprogate.api.checks import Survey
from reprogate.environments.cache import temporary_venv
from reprogate.environments.indexes import Indexes
from reprogate.environments.installer import Installer
from reprogate.environments.site_packages import recorded_files, site_packages, unmet


@dataclass(frozen=True)
class Layer:
    python: Path
    packages: dict[str, str]  # what was installed for this probe, by name
    conflicts: list[str]  # what the release asks for, that the held packages do not give
    objections: list[str]  # the held packages that ask for another release
    metadata: list[Path]

    def is_intact(self) -> bool:
        return all(path.exists() for path in self.metadata)


def layer(
    package: str, version: str, held: Survey, root: Path, indexes: Indexes
) -> contextlib.AbstractContextManager[Layer]:
    """Build a temporary venv with ``package==version`` on top of the ``held`` packages.

    :raises Unavailable: if the release cannot be installed.
    """
    fixed = {name: each for name, each in held.packages.items() if name not in (package, "python")}
    python, pin = held.packages["python"], f"{package}=={version}"

    def build(installer: Installer) -> Layer:
        installer.create(str(held.python))
        excludes = installer.venv / "held.txt"
        excludes.write_text("\n".join(fixed))
        holding = ["--excludes", str(excludes)] if fixed else []
        installer.install(*holding, "--only-binary", package, "--", pin)
        installer.check_installed([pin])
        own = site_packages(installer.venv) or installer.venv
        added = list(importlib.metadata.distributions(path=[str(own)]))
        versions = {str(canonicalize_name(each.name)): each.version for each in added}
        conflicts = [
            f"{each.name} {each.version} needs {need}, and {have} is held"
            for each in added
            for need, have in unmet(each.requires or (), fixed, python)
        ]
        objections = [
            f"{each.name} asks for {need}, not {version}"
            for each in importlib.metadata.distributions(path=list(map(str, held.paths)))
            for need, _ in unmet(each.requires or (), {package: version}, python)
        ]
        metadata = list(own.glob("*.dist-info"))
        installed = {file for each in metadata for file in recorded_files(each)}
        for folder in held.paths:
            _link_packages(folder, own, package, installed, installer.python)
        return Layer(installer.python, versions, conflicts, objections, metadata)

    return temporary_venv(pin, root, indexes, build)


def _link_packages(
    source: Path, own: Path, package: str, installed: set[str], python: Path
) -> None:
    """Link ``source`` into ``own``, except the package and others that install the same files."""
    hidden: set[str] = set()
    distributions = list(source.glob("*.dist-info"))
    for metadata in distributions:
        files = recorded_files(metadata)
        same = canonicalize_name(metadata.name.partition("-")[0]) == package
        # NVIDIA's wheels all hold one empty nvidia/__init__.py, so a small overlap is fine.
        if same or len(installed.intersection(files)) > 3:
            hidden |= {metadata.name, *files}
            hidden |= {
                f"{file[:-11]}__pycache__" for file in files if file.endswith("/__init__.py")
            }
            continue
        for script in (file for file in files if file.startswith("../") and "/bin/" in file):
            _copy_script(source / script, python)
    if distributions:
        _link(str(source), str(own), "", hidden)


def _link(source: str, own: str, at: str, hidden: set[str]) -> None:
    """Mirror a folder tree, creating real folders and a symlink for each file.

    With a symlinked folder, a command that runs pip would change the held packages, and a library
    would find its sibling packages among the held ones.
    """
    with os.scandir(f"{source}/{at}") as entries:
        for entry in entries:
            inner, mirror = at + entry.name, f"{own}/{at}{entry.name}"
            if inner in hidden:
                continue
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                if not entry.is_dir():
                    os.symlink(entry.path, mirror)
                    continue
                os.makedirs(mirror, exist_ok=True)
                _link(source, own, f"{inner}/", hidden)
                # An empty folder of the hidden release would still import, as a namespace package.
                with contextlib.suppress(OSError):
                    os.rmdir(mirror)


def _copy_script(script: Path, python: Path) -> None:
    """Make a held package's command, such as ``pytest``, run in the probe's Python."""
    mirror = python.with_name(script.name)
    with contextlib.suppress(OSError), script.open("rb") as file:
        first, second = file.readline(500), file.readline(5000)
        wrapped = second.startswith(b"'''exec'")  # how a long path, or one with spaces, is written
        if mirror.exists():
            return
        if not (first.startswith(b"#!") and (wrapped or b"python" in first)):
            mirror.symlink_to(script.resolve())
            return
        body = file.read().partition(b"\n")[2] if wrapped else second + file.read()
        start = b"#!/bin/sh\n'''exec' \"$(dirname \"$0\")/python\" \"$0\" \"$@\"\n' '''\n"
        mirror.write_bytes(start + body)
        mirror.chmod(0o755)
