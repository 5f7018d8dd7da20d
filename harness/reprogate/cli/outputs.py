"""Checking and writing the files that a command was asked for."""

import sys
from collections.abc import Sequence
from pathlib import Path

from reprogate.errors import UsageError
from reprogate.messages.text import encodable
from reprogate.storage.atomic import check_writable, write_atomically

STDOUT = Path("-")


def check_outputs(
    outputs: Sequence[tuple[str, Path | None]], inputs: Sequence[Path | None]
) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy another file."""
    taken = {path.resolve() for path in inputs if path}
    for what, path in outputs:
        if path is None:
            continue
        if path.resolve() in taken:
            raise UsageError(f"{what} would overwrite {path}, which is in use. Name another file.")
        taken.add(path.resolve())
        if path != STDOUT:
            check_writable(path, what)


def write_output(path: Path, text: str, what: str) -> None:
    content = encodable(text).encode()
    if path != STDOUT:
        write_atomically(path, content, what)
        return
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(content)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise UsageError(f"cannot write {what} to standard output: {error.strerror}.") from None
