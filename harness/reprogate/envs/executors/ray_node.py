"""What a Ray task does on its node: launch the cell's worker, and nothing else.

Ray sends this module by value, so it imports only the standard library until it has found the
controller's own sources. The node needs no reprogate, and one that it has is not used.
"""

from __future__ import annotations

import io
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

_STATE = "_reprogate_node"  # an attribute of ``sys``: each task gets a new copy of this module


def stamp(path: str) -> list[int] | None:
    """Return a path's inode, owner and file mtime. Machines agree only on a shared file system."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_ino, status.st_uid, 0 if os.path.isdir(path) else status.st_mtime_ns]


def launch_worker(
    task: dict[str, Any],
    places: dict[str, tuple[str, str, list[int] | None]],
    environ: dict[str, str],
    archives: dict[str, bytes],
) -> dict[str, Any]:
    """Unpack ``archives`` and run the task, or return the names of the ``places`` still lacking.

    Each place is a path on the controller, a file that represents it, and that file's stamp.
    """
    if not hasattr(sys, _STATE):
        setattr(sys, _STATE, {"folder": _folder_for_this_process(), "moved": {}, "workers": None})
    state = getattr(sys, _STATE)
    for name, archive in archives.items():
        _unpack(archive, state["folder"])
        state["moved"][places[name][0]] = str(state["folder"] / name)
    lacking = [
        name
        for name, (path, sample, theirs) in places.items()
        if path not in state["moved"] and stamp(sample) != theirs
    ]
    if lacking:
        return {"lacking": lacking}
    if state["workers"] is None:
        own = state["folder"] / "sources" / "reprogate"
        if not own.exists():
            own.parent.mkdir(exist_ok=True)
            own.symlink_to(places["sources/reprogate"][0])
        sys.path.insert(0, str(own.parent))
    from reprogate.envs.executors.local import Workers
    from reprogate.envs.relocation import relocate
    from reprogate.runtime.redaction import redact

    os.environ.update(environ)
    state["workers"] = state["workers"] or Workers()
    answer = state["workers"].run({**task, "launch": relocate(task["launch"], state["moved"])})
    # The controller cannot know this node's secrets.
    texts = {"message", "detail", "log"}.intersection(answer)
    return {**answer, **{field: redact(answer[field]) for field in texts}}


def _folder_for_this_process() -> Path:
    """Make a private folder that is removed when this process ends, even if Ray kills it."""
    folder = tempfile.mkdtemp(prefix="reprogate-")
    waiting, _left_open = os.pipe()
    # Detached, because Ray also kills a worker's children.
    script = 'exec 3<&0; (read -r _ <&3; rm -rf "$0") &'
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", "-c", script, folder]
    subprocess.run(command, stdin=waiting, stdout=quiet, stderr=quiet, start_new_session=True)
    os.close(waiting)
    return Path(folder)


def _unpack(archive: bytes, folder: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        for member in files.infolist():
            os.chmod(files.extract(member, folder), member.external_attr >> 16 & 0o777 | 0o600)
