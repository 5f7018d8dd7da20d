"""Making one venv's packages appear in another, by links that leave the first unchanged."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

from packaging.utils import canonicalize_name

from reprogate.envs.site_packages import recorded_files
from reprogate.system.venv import Venv, is_command


def link_packages(source: Path, venv: Venv, replaced: Collection[str], installed: set[str]) -> None:
    """Link ``source`` into a venv, except what is replaced, or installs the same files."""
    hidden: set[str] = set()
    distributions = list(source.glob("*.dist-info"))
    for metadata in distributions:
        files = recorded_files(metadata)
        same = canonicalize_name(metadata.name.partition("-")[0]) in replaced
        # NVIDIA's wheels all hold one empty nvidia/__init__.py, so a small overlap is fine.
        if same or len(installed.intersection(files)) > 3:
            hidden |= {metadata.name, *files}
            hidden |= {
                f"{file[:-11]}__pycache__" for file in files if file.endswith("/__init__.py")
            }
            continue
        for script in filter(is_command, files):
            with contextlib.suppress(OSError):
                venv.adopt_command(source / script)
    if distributions:
        _link(str(source), str(venv.site_packages), "", hidden)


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
