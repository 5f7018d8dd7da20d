"""Setting up a search between two lock files: reading both, and installing the good one."""

import contextlib
import logging
from dataclasses import replace
from pathlib import Path

from reprogate.api.checks import Survey
from reprogate.commands.bisect.locks import Lock, read_lock
from reprogate.doctor.surveying import survey_python
from reprogate.envs.cache import temporary_venv
from reprogate.envs.indexes import Indexes
from reprogate.envs.installer import Installer, Unreachable
from reprogate.errors import Unavailable, UsageError

_log = logging.getLogger("reprogate")


def read_locks(
    good: str, bad: str, requirements: Path | None, held: Survey, root: Path, indexes: Indexes
) -> list[Lock]:
    """Read both ends, for the Python of ``held``."""

    def read(uv: Installer) -> list[Lock]:
        uv.create(str(held.python))
        ends, python = (good, bad), held.packages["python"]
        return [read_lock(end, requirements, uv, python) for end in ends]

    with temporary_venv("two lock files", root, indexes, read) as locks:
        if locks[0].pins == locks[1].pins:
            raise UsageError(f"{good} and {bad} give the same packages here. Give two that differ.")
        return locks


def installed(
    name: str, lock: Lock, empty: Survey, root: Path, indexes: Indexes
) -> contextlib.AbstractContextManager[Survey]:
    """Build the good end once, for every probe to link to."""

    def build(uv: Installer) -> Survey:
        _log.info("installing %s", name)
        uv.create(str(empty.python))
        try:
            uv.install("--no-deps", "--requirements", uv.write("pins.txt", lock.pins.values()))
        except Unreachable:
            raise
        except Unavailable as error:
            raise UsageError(f"--good {name} cannot be installed: {error}") from None
        uv.compile_bytecode()
        own = [str(f / "src" if (f / "src").is_dir() else f) for f in lock.folders]
        packages = uv.site_packages
        (packages / "reprogate-projects.pth").write_text("\n".join(own), encoding="utf-8")
        return replace(survey_python(uv.python, None), paths=[packages])

    return temporary_venv(name, root, indexes, build)
