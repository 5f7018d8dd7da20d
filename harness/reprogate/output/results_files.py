"""Where results go: to the formats that plugins declare, and to GitHub Actions."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from reprogate.api.declarations import Reporter
from reprogate.api.stops import describe
from reprogate.errors import UsageError, unknown
from reprogate.output import markdown
from reprogate.output.files import Outputs
from reprogate.output.layout import CellGroup, group_cells
from reprogate.output.results_report import ResultsReport
from reprogate.output.terminal import tell
from reprogate.text import encodable, printable


class ResultsOutputs(Outputs):
    """``named`` holds each ``--report NAME=FILE``. The cells' files are relative to ``root``."""

    def __init__(
        self,
        reporters: Mapping[str, Reporter],
        built_in: Mapping[str, Path | None],
        named: Sequence[str],
        inputs: Sequence[Path | None],
        overwrite: bool,
        root: Path,
    ) -> None:
        wanted = {f"--{name}": (name, path) for name, path in built_in.items()}
        for request in named:
            name, _, file = request.partition("=")
            if not file:
                raise UsageError(f"--report takes NAME=FILE, not {request!r}.")
            if name not in reporters:
                raise unknown("reporter", name, reporters)
            wanted[f"--report {request}"] = name, Path(file)
        paths, formats = {}, {}
        for flag, (name, path) in wanted.items():
            paths[flag], formats[flag] = path, functools.partial(_render, reporters[name])
        super().__init__(paths, inputs, overwrite, formats)
        self._root = root
        self._summary = os.environ.get("GITHUB_STEP_SUMMARY")
        self._annotates = os.environ.get("GITHUB_ACTIONS") == "true"

    def _has_readers(self) -> bool:
        return super()._has_readers() or bool(self._summary) or self._annotates

    def _distribute(self, shared: ResultsReport) -> None:
        if self._summary and Path(self._summary) not in self._paths.values():
            _append(self._summary, markdown.render(shared))
        try:
            super()._distribute(shared)
        finally:
            for group in group_cells(shared.results) if self._annotates else ():
                print(_annotation(group, self._root), file=self.console.file)


def _render(reporter: Reporter, report: ResultsReport) -> str:
    try:
        text = reporter.render(report.results)
        return encodable(text)  # which fails here, too, if it is not a text
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"the reporter {reporter.name} raised {describe(error)}") from None


def _append(file: str, text: str) -> None:
    """Append to the job's summary, a file that other steps write to too."""
    try:
        with open(file, "a", encoding="utf-8") as summary:
            summary.write("\n" + encodable(text))
    except OSError as error:
        tell(f"reprogate: cannot write GITHUB_STEP_SUMMARY: {error.strerror}")


def _annotation(group: CellGroup, root: Path) -> str:
    """Return the workflow command that marks the user's line in a pull request."""
    cell, properties = group.first, {}
    if cell.where:
        workspace = os.environ.get("GITHUB_WORKSPACE") or os.curdir
        properties["file"] = os.path.relpath(root / cell.where.file, workspace)
        if not cell.where.cell:  # a cell's line is not a line of the notebook's file
            properties["line"] = str(cell.where.line)
    properties["title"] = f"{cell.verdict}: {cell.id}"
    if len(group.cells) > 1:
        properties["title"] += f" and {len(group.cells) - 1} more"
    listed = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in properties.items())
    message = "\n".join(f"{fact.label}: {fact.text}" for fact in group.facts())
    return f"::error {listed}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in f"%\n{also}" else c for c in printable(text))
