"""Where a command's reports go."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from reprogate.api.extensions import Reporter
from reprogate.api.stops import describe
from reprogate.cli.outputs import STDOUT, check_outputs, write_output
from reprogate.errors import UsageError, unknown
from reprogate.matrix.results import Results
from reprogate.messages.text import encodable
from reprogate.reports.annotations import annotations
from reprogate.reports.console import open_console


class Destinations:
    """The reports that were asked for. The constructor checks their names and paths."""

    def __init__(
        self,
        reporters: Mapping[str, Reporter],
        built_in: Mapping[str, Path | None],
        named: Sequence[str],
        inputs: Sequence[Path | None],
    ) -> None:
        self._reporters = reporters
        self._files = [(name, path) for name, path in built_in.items() if path]
        for request in named:
            name, _, file = request.partition("=")
            if not file:
                raise UsageError(f"--report takes NAME=FILE, not {request!r}.")
            if name not in reporters:
                raise unknown("reporter", name, reporters)
            self._files.append((name, Path(file)))
        check_outputs([(f"the {name} report", path) for name, path in self._files], inputs)

    @property
    def take_stdout(self) -> bool:
        return any(path == STDOUT for _, path in self._files)

    def write(self, results: Results, root: Path) -> None:
        """Write every report that can be written, and then raise the first error.

        ``root`` is the folder that the cells' files are relative to.
        """
        errors = []
        for name, path in self._files:
            try:
                write_output(path, self._reporters[name].render(results), f"the {name} report")
            except UsageError as error:
                errors.append(error)
            except Exception as error:
                errors.append(UsageError(f"the reporter {name} raised {describe(error)}"))
        self._append_step_summary(results)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            console = open_console(stderr=self.take_stdout)
            for command in annotations(results, root):
                print(command, file=console.file)
        if errors:
            raise errors[0]

    def _append_step_summary(self, results: Results) -> None:
        """Append Markdown to GitHub Actions' job summary, a file that other steps write to too."""
        file = os.environ.get("GITHUB_STEP_SUMMARY")
        if not file or any(path == Path(file) for _, path in self._files):
            return
        try:
            with open(file, "a", encoding="utf-8") as summary:
                summary.write("\n" + encodable(self._reporters["markdown"].render(results)))
        except OSError as error:
            print(f"reprogate: cannot write GITHUB_STEP_SUMMARY: {error.strerror}", file=sys.stderr)
