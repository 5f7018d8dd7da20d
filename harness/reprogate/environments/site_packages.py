"""Reading a venv's installed files."""

from __future__ import annotations

import contextlib
import csv
import os
from collections.abc import Iterable
from pathlib import Path


def site_packages(venv: Path) -> Path | None:
    return next(venv.glob("lib/*/site-packages"), None)


def recorded_files(metadata: Path) -> list[str]:
    """List a distribution's files, relative to the folder that holds its ``.dist-info``."""
    with contextlib.suppress(OSError), (metadata / "RECORD").open(encoding="utf-8") as record:
        return [row[0] for row in csv.reader(record) if row]
    return []


def borrow_bytecode(venv: Path, donors: Iterable[Path]) -> None:
    """Link the bytecode of releases that other venvs hold too: torch takes 20 s to compile.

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
