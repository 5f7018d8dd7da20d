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
from reprogate.output import markdown
from reprogate.output.privacy.door import Door
from reprogate.project.report import Fact, Note, Report, Section
from reprogate.runtime.asking import INSTALLED, ask
from reprogate.text import counted, printable

_OUTPUT_LINES = 200
_WORTH_LISTING = re.compile(
    r"python|numpy|pandas|torch|onnx.*|tokenizers|transformers|scikit-learn"
)


@dataclass
class _Readme(Report):
    """What a bundle says of the command."""

    OWN: ClassVar = {"data", "versions"}
    OUTPUT: ClassVar = {"failure", "output"}

    command: str
    failure: str
    output: str
    data: str  # the name of its data file
    rows: int
    scrubbed: bool
    versions: dict[str, str]

    def heading(self) -> str:
        return f"A failure on {counted(self.rows, 'row')}"

    def sections(self) -> list[Section]:
        failure = [Fact("command", self.command, "command"), Fact("error", self.failure, "quote")]
        if self.scrubbed:
            synthetic = f"The values in {self.data} are synthetic"
            data = Section(parts=[Note(f"{synthetic}, and the failure was confirmed on them.")])
        else:
            data = Section(f"{self.data} holds original data: it was not scrubbed")
        versions = [Fact(k, v) for k, v in self.versions.items() if _WORTH_LISTING.fullmatch(k)]
        maker = Note(f"Reduced by reprogate {__version__} on {platform.platform()}.")
        return [Section(parts=failure), data, Section("Versions", [*versions, maker])]


def make_bundle(reduced: Reduced, source: Path, command: Sequence[str], door: Door) -> bytes:
    """Build the zip. The data file gets a neutral name, since the original's may be private."""
    assert reduced.content is not None
    suffix = "".join(source.suffixes[-2:] if source.suffix == ".gz" else [source.suffix])
    name = f"data{suffix}" if door.is_public(suffix) else "data"
    versions = _versions(command[0])
    door.admit(*versions)
    typed = shlex.join(word.replace(DATA, name) for word in command)
    output = reduced.output.replace(source.name, name)
    readme = door.share(
        _Readme(typed, reduced.failure, output, name, len(reduced.rows), reduced.scrubbed, versions)
    )
    last_lines = printable(readme.output).splitlines()[-_OUTPUT_LINES:]
    files: dict[str, bytes | str] = {
        name: reduced.content,
        "command.txt": readme.command + "\n",
        "versions.json": json.dumps(versions, indent=2) + "\n",
        "error.txt": "\n".join([readme.failure, "", *last_lines]) + "\n",
        "README.md": markdown.render(readme),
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
