"""Reading a venv's installed files."""

import contextlib
import csv
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def site_packages(venv: Path) -> Path | None:
    return next(venv.glob("lib/*/site-packages"), None)


def recorded_files(metadata: Path) -> list[str]:
    """List a distribution's files, relative to the folder that holds its ``.dist-info``."""
    with contextlib.suppress(OSError), (metadata / "RECORD").open(encoding="utf-8") as record:
        return [row[0] for row in csv.reader(record) if row]
    return []


def unmet(
    requirements: Iterable[str], versions: Mapping[str, str], python: str | None = None
) -> Iterator[tuple[str, str]]:
    """Yield each requirement that the installed version does not satisfy, with that version.

    Requirements with markers count only if ``python``, the version to evaluate them for, is given.
    """
    markers = {"python_full_version": python or "", "extra": ""}
    markers["python_version"] = markers["python_full_version"].rpartition(".")[0]
    for text in requirements:
        with contextlib.suppress(ValueError):  # a path or a URL, which names no version
            need = Requirement(text)
            have = versions.get(canonicalize_name(need.name))
            applies = not need.marker or (python and need.marker.evaluate(markers))
            if have and applies and not need.specifier.contains(have, prereleases=True):
                yield f"{need.name}{need.specifier}", have


def borrow_bytecode(venv: Path, donors: Iterable[Path]) -> None:
    """Hard-link bytecode from venvs that hold the same releases: torch takes 20 s to compile.

    Python checks each file against its source, so a link that does not fit is only compiled anew.
    """
    own = site_packages(venv)
    if own is None:
        return
    others = [donor / own.relative_to(venv) for donor in donors]
    for metadata in own.glob("*.dist-info"):
        donor = next((other for other in others if (other / metadata.name).is_dir()), None)
        sources = (file for file in recorded_files(metadata) if file.endswith(".py"))
        for folder in {os.path.dirname(file) for file in sources} if donor else ():
            cache = Path(folder, "__pycache__")
            with contextlib.suppress(OSError):
                (own / cache).mkdir(exist_ok=True)
                for compiled in Path(donor or own, cache).iterdir():
                    os.link(compiled, own / cache / compiled.name)
