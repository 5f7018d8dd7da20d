"""Sending sources and the project to a node that does not share this file system."""

import io
import os
import zipfile
from pathlib import Path

from reprogate.envs.executors import ray_node
from reprogate.envs.relocation import PROJECT
from reprogate.errors import Unavailable
from reprogate.system.venv import is_tools_folder

_MOST_BYTES = 512 * 1024**2


def witness(path: str) -> tuple[str, list[int] | None]:
    """Pick a file and its stamp, by which a node tells a shared ``path`` from a stale copy."""
    names = ("__init__.py", "reprogate.toml", "pyproject.toml")
    files = [*(Path(path, name) for name in names), *sorted(Path(path).glob("*.toml")), Path(path)]
    file = str(next(filter(os.path.isfile, files), path))
    return file, ray_node.stamp(file)


def pack(name: str, path: str) -> bytes:
    """Zip a file or folder under ``name``, leaving out venvs and tools' folders."""
    packed, room = io.BytesIO(), _MOST_BYTES
    files = [] if os.path.isdir(path) else [Path(path)]
    for folder, below, names in os.walk(path):
        below[:] = [each for each in below if not is_tools_folder(Path(folder, each))]
        files += filter(os.path.isfile, (Path(folder, each) for each in names))
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in files:
            room -= file.stat().st_size
            if room < 0:
                what = "the project" if name == PROJECT else "a plugin"
                raise Unavailable(
                    f"a node lacks {what}, {path}, which at over {_MOST_BYTES >> 20} MiB is too "
                    "large to send. Put it on a file system that the nodes share."
                )
            archive.write(file, Path(name, file.relative_to(path)))
    return packed.getvalue()
