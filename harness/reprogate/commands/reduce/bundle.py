"""A zip for a bug report: the data, the command, the versions, the error and a summary."""

import contextlib
import io
import json
import os
import platform
import re
import shlex
import shutil
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from reprogate import __version__
from reprogate.commands.reduce.probes import DATA
from reprogate.commands.reduce.reduction import Reduced
from reprogate.output.escaping import code, text
from reprogate.output.privacy.door import Door
from reprogate.runtime.asking import INSTALLED, ask
from reprogate.text import counted, printable

_OUTPUT_LINES = 200
_WORTH_LISTING = re.compile(
    r"python|numpy|pandas|torch|onnx.*|tokenizers|transformers|scikit-learn"
)


@dataclass
class _Said:
    """What a bundle quotes of the command."""

    OUTPUT: ClassVar = {"failure", "output"}

    line: str
    failure: str
    output: str


def make_bundle(reduced: Reduced, source: Path, command: Sequence[str], door: Door) -> bytes:
    """Build the zip. The data file gets a neutral name, since the original's may be private."""
    assert reduced.content is not None
    suffix = "".join(source.suffixes[-2:] if source.suffix == ".gz" else [source.suffix])
    name = "data" + suffix * door.is_public(suffix)
    versions = _versions(command[0])
    door.admit(*versions)
    typed = shlex.join(word.replace(DATA, name) for word in command)
    said = door.share(_Said(typed, reduced.failure, reduced.output.replace(source.name, name)))
    line, output = said.line, printable(said.output).splitlines()
    summary = [
        f"# A failure on {counted(len(reduced.rows), 'row')}",
        f"{code(line)} fails with:",
        code(said.failure),
        f"The values in {code(name)} are synthetic, and the failure was confirmed on them."
        if reduced.scrubbed
        else f"**{code(name)} holds original data: it was not scrubbed.**",
        "\n".join(
            f"- {text(f'{k} {v}')}" for k, v in versions.items() if _WORTH_LISTING.fullmatch(k)
        ),
        f"Reduced by reprogate {__version__} on {text(platform.platform())}.",
    ]
    files: dict[str, bytes | str] = {
        name: reduced.content,
        "command.txt": line + "\n",
        "versions.json": json.dumps(versions, indent=2) + "\n",
        "error.txt": "\n".join([said.failure, "", *output[-_OUTPUT_LINES:]]) + "\n",
        "README.md": "\n\n".join(summary) + "\n",
    }
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        for member, content in files.items():
            bundle.writestr(member, content)
    return archive.getvalue()


def _versions(program: str) -> dict[str, str]:
    """Return the package versions of the command's own Python, or else of python3 on PATH."""
    is_python = re.fullmatch(r"python[\d.]*", os.path.basename(program))
    python = shutil.which(program if is_python else "python3") or sys.executable
    with contextlib.suppress(OSError):
        if installed := ask(INSTALLED, python):
            return installed.versions
    return {"python": "unknown"}
