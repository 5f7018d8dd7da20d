"""``run_notebook.py FILE``: run a notebook's cells in a kernel, as if it were a script.

Outputs go to this process's streams, and the notebook is only read. An error ends the run with a
traceback in Python's usual form, whose frames in the notebook are named ``FILE#cell=N``.
"""

from __future__ import annotations

import json
import os
import queue
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# IPython's frames: a cell by its execution count, or a file.
_FRAME = re.compile(r"(?m)^\s*(?:Cell In ?\[(\d+)\], line (\d+)|File (.+?):(\d+)(?:,|$))")
_STARTING_SECONDS = 120


class _Kernel:
    def __init__(self, file: Path, metadata: dict[str, Any], home: str) -> None:
        from jupyter_client.manager import KernelManager

        self._file = file
        self._positions: dict[int, int] = {}  # from a cell's execution count to its place
        spec = metadata.get("kernelspec", {})
        python = str(spec.get("language", "python")).lower().startswith("python")
        # Unix sockets, so that no port is open and a container needs no network.
        self._manager: Any = KernelManager(
            kernel_name="python3" if python else spec["name"], transport="ipc", ip=f"{home}/k"
        )
        if python:  # the kernel that the notebook names may belong to another environment
            self._manager.kernel_spec_manager.kernel_dirs = []
        environ = {**os.environ, "IPYTHONDIR": home}
        self._manager.start_kernel(cwd=str(file.parent), env=environ, independent=False)
        self._client = self._manager.client()
        self._client.start_channels()
        self._client.wait_for_ready(_STARTING_SECONDS)

    def run(self, position: int, source: str) -> dict[str, Any] | None:
        """Run one cell, pass on its output, and return its error if it had one."""
        request, error = self._client.execute(source, allow_stdin=False, stop_on_error=False), None
        while True:
            try:
                message = self._client.get_iopub_msg(timeout=0.2)
            except queue.Empty:
                if not self._manager.is_alive():
                    self._die_as_the_kernel_did(position)
                continue
            kind, content = message["msg_type"], message["content"]
            if kind == "stream":
                (sys.stdout if content["name"] == "stdout" else sys.stderr).write(content["text"])
            elif kind in ("execute_result", "display_data", "update_display_data"):
                print(content["data"].get("text/plain", ""))
            elif message["parent_header"].get("msg_id") != request:
                continue
            elif kind == "execute_input":
                self._positions[content["execution_count"]] = position
            elif kind == "error":
                error = content
            elif kind == "status" and content["execution_state"] == "idle":
                return error

    def traceback(self, position: int, error: dict[str, Any]) -> str:
        frames = []
        for count, line, file, file_line in _FRAME.findall(
            _COLOUR.sub("", "\n".join(error["traceback"]))
        ):
            cell = self._positions.get(int(count), position) if count else None
            name = f"{self._file}#cell={cell}" if cell else os.path.expanduser(file)
            frames.append(f'  File "{name}", line {line or file_line}, in <cell>')
        first = f'  File "{self._file}#cell={position}", line 1, in <cell>'
        message = f"{error['ename']}: {error['evalue']}" if error["evalue"] else error["ename"]
        return "\n".join(["\nTraceback (most recent call last):", first, *frames, message])

    def stop(self) -> None:
        """Let the kernel exit in its own way, so that files left open are written."""
        self._client.stop_channels()
        self._manager.shutdown_kernel()

    def _die_as_the_kernel_did(self, position: int) -> NoReturn:
        code = self._manager.provisioner.process.returncode
        frame = f'  File "{self._file}#cell={position}", line 1 in <cell>'
        print(f"\nStack (most recent call first):\n{frame}\nthe kernel died", file=sys.stderr)
        os._exit(128 - code if code < 0 else code or 1)


def main(file: Path) -> str | None:
    """Return the text to exit with, or ``None`` if every cell ran."""
    try:
        notebook = json.loads(file.read_bytes())
        cells = [(cell, cell.get("metadata", {}).get("tags", ())) for cell in notebook["cells"]]
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"error: {file.name} is not a notebook of format 4. Check `notebook`."
    with tempfile.TemporaryDirectory() as home:
        kernel = _Kernel(file, notebook.get("metadata", {}), home)
        try:
            for position, (cell, tags) in enumerate(cells, 1):
                if cell["cell_type"] == "code" and "skip-execution" not in tags:
                    error = kernel.run(position, "".join(cell["source"]))
                    if error and "raises-exception" not in tags:
                        return kernel.traceback(position, error)
        finally:
            kernel.stop()
    return None


if __name__ == "__main__":
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(os.path.realpath(__file__))]
    sys.exit(main(Path(sys.argv[1])))
