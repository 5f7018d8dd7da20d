"""Where a command's reports go."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from reprogate.api.extensions import Reporter
from reprogate.api.stops import describe
from reprogate.errors import UsageError, unknown
from reprogate.output.annotations import annotations
from reprogate.output.console import open_console
from reprogate.output.files import Outputs
from reprogate.output.privacy.door import Door
from reprogate.project.stored.results import Results
from reprogate.text import encodable


class Destinations:
    """The reports that were asked for. The constructor checks their names and paths."""

    def __init__(
        self,
        reporters: Mapping[str, Reporter],
        built_in: Mapping[str, Path | None],
        named: Sequence[str],
        inputs: Sequence[Path | None],
        overwrite: bool,
    ) -> None:
        self._reporters = reporters
        self._files = {f"--{name}": (name, path) for name, path in built_in.items() if path}
        for request in named:
            name, _, file = request.partition("=")
            if not file:
                raise UsageError(f"--report takes NAME=FILE, not {request!r}.")
            if name not in reporters:
                raise unknown("reporter", name, reporters)
            self._files[f"--report {request}"] = name, Path(file)
        paths = {flag: path for flag, (_, path) in self._files.items()}
        self._outputs = Outputs(paths, inputs, overwrite)
        self.take_stdout = self._outputs.take_stdout

    def write(self, results: Results, door: Door, root: Path) -> None:
        """Write every report that can be written, and then raise the first error.

        ``root`` is the folder that the cells' files are relative to.
        """
        summary = os.environ.get("GITHUB_STEP_SUMMARY")
        annotates = os.environ.get("GITHUB_ACTIONS") == "true"
        if not (self._files or summary or annotates):
            return
        shared, errors = door.share(results), []
        with self._outputs:
            for flag, (name, _) in self._files.items():
                try:
                    self._outputs.write(flag, self._reporters[name].render(shared))
                except UsageError as error:
                    errors.append(error)
                except Exception as error:
                    errors.append(UsageError(f"the reporter {name} raised {describe(error)}"))
        if summary and all(path != Path(summary) for _, path in self._files.values()):
            _append(summary, self._reporters["markdown"].render(shared))
        for command in annotations(shared, root) if annotates else ():
            print(command, file=open_console(stderr=self.take_stdout).file)
        if errors:
            raise errors[0]


def _append(file: str, markdown: str) -> None:
    """Append to GitHub Actions' job summary, a file that other steps write to too."""
    try:
        with open(file, "a", encoding="utf-8") as summary:
            summary.write("\n" + encodable(markdown))
    except OSError as error:
        print(f"reprogate: cannot write GITHUB_STEP_SUMMARY: {error.strerror}", file=sys.stderr)
