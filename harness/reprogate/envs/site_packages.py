"""Reading a venv's installed files."""

from __future__ import annotations

import contextlib
import csv
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reprogate.system.venv import Venv


def distribution_name(metadata: Path) -> str:
    return canonicalize_name(metadata.name.partition("-")[0])


def recorded_files(metadata: Path) -> list[str]:
    """List a distribution's files, relative to the folder that holds its ``.dist-info``."""
    with contextlib.suppress(OSError), (metadata / "RECORD").open(encoding="utf-8") as record:
        return [row[0] for row in csv.reader(record) if row]
    return []


def installed_directly(paths: Iterable[Path]) -> set[str]:
    """Name the distributions that came from a file, a folder or a URL, and not from an index."""
    notes = (each for path in paths for each in path.glob("*.dist-info/direct_url.json"))
    return {distribution_name(each.parent) for each in notes}


def declared_requirements(paths: Iterable[Path]) -> dict[str, list[str]]:
    """Return what each distribution in these folders requires, with its extras' requirements."""
    found: dict[str, list[str]] = {}
    for metadata in (each for path in paths for each in sorted(path.glob("*.dist-info/METADATA"))):
        # Parsing the whole of each as mail, as importlib.metadata does, takes ten times as long.
        with (
            contextlib.suppress(OSError),
            metadata.open(encoding="utf-8", errors="replace") as file,
        ):
            header = itertools.takewhile(lambda line: line != "\n", file)
            needs = [line[14:].strip() for line in header if line.startswith("Requires-Dist:")]
            found.setdefault(distribution_name(metadata.parent), needs)
    return found


def applies(marker: Marker | None, python: str) -> bool:
    """Say whether a marker holds on this machine, for a version of Python and with no extra."""
    versions = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    return marker is None or marker.evaluate({**versions, "extra": ""})


def in_force(requirements: Iterable[str], python: str | None) -> Iterator[Requirement]:
    """Parse the requirements that hold for a version of Python; without one, the unconditional."""
    for text in requirements:
        with contextlib.suppress(ValueError):  # a path or a URL, which names no version
            need = None if "extra ==" in text else Requirement(text)
            if need and (not need.marker or (python and applies(need.marker, python))):
                yield need


def unmet(
    requirements: Iterable[str], versions: Mapping[str, str], python: str | None = None
) -> Iterator[tuple[Requirement, str]]:
    """Yield each requirement that the installed version does not satisfy, with that version."""
    for need in in_force(requirements, python):
        have = versions.get(canonicalize_name(need.name))
        with contextlib.suppress(ValueError):
            if have and not need.specifier.contains(have, prereleases=True):
                yield Requirement(f"{canonicalize_name(need.name)}{need.specifier}"), have


def borrow_bytecode(venv: Path, donors: Iterable[Path]) -> None:
    """Hard-link bytecode from venvs that hold the same releases: torch takes 20 s to compile.

    Python checks each file against its source, so a link that does not fit is only compiled anew.
    """
    own = Venv(venv).site_packages
    others = [donor / own.relative_to(venv) for donor in donors]
    for metadata in own.glob("*.dist-info"):
        donor = next((other for other in others if (other / metadata.name).is_dir()), None)
        if donor is None:
            continue
        sources = (file for file in recorded_files(metadata) if file.endswith(".py"))
        for folder in {os.path.dirname(file) for file in sources}:
            cache = Path(folder, "__pycache__")
            with contextlib.suppress(OSError):
                (own / cache).mkdir(exist_ok=True)
                for compiled in (donor / cache).iterdir():
                    os.link(compiled, own / cache / compiled.name)
