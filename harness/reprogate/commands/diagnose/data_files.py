"""Running ``check`` on the data files that a command opened."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reprogate.api.findings import Finding
from reprogate.commands.confirmation import confirm_with_data, inspect_file, rows_of
from reprogate.commands.diagnose.report import DataFile
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError
from reprogate.output.privacy.private_rows import PrivateRows
from reprogate.project.plugins import Catalogue
from reprogate.text import counted, encodable, row_place

if TYPE_CHECKING:
    from reprogate.data.checks.inspection import Inspection

_MOST_FILES, _MOST_TRIED, _MOST_BYTES = 6, 24, 50 * 1024**2


class DataFiles:
    """The checked files. One that the user ``named`` replaces those that the command opened."""

    def __init__(
        self,
        opened: Sequence[Path],
        named: Path | None,
        options: ReadOptions,
        diagnoses: Sequence[Finding],
        catalogue: Catalogue,
    ) -> None:
        self._named, self._options = named, options
        self._checked: list[Inspection] = []
        self._unread: list[DataFile] = []
        room = _MOST_BYTES
        for path in [named] if named else [*filter(_may_be_data, opened)][:_MOST_TRIED]:
            if len(self._checked) + len(self._unread) == _MOST_FILES:
                break
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            if not named and path.stat().st_size > room:
                advice = "too large to check unasked: name it with --data"
                self._unread.append(DataFile(file=encodable(str(shown)), read_as=advice))
                continue
            try:
                inspection = inspect_file(shown, options, diagnoses, catalogue)
            except UsageError as error:
                if named or path.suffix in (".csv", ".tsv"):
                    self._unread.append(DataFile(file=encodable(str(shown)), read_as=str(error)))
                continue
            room -= path.stat().st_size
            if named or _is_labelled(inspection):
                self._checked.append(inspection)

    @property
    def classes(self) -> int | None:
        """The number of classes, if the file with most rows has every other file's."""
        files = sorted(self._checked, key=lambda each: -each.dataset.table.rows)
        agree = all(each.classes.keys() <= files[0].classes.keys() for each in files)
        return len(files[0].classes) if files and agree else None

    def confirm(self, diagnoses: Sequence[Finding], catalogue: Catalogue) -> None:
        """Name the rows behind each diagnosis. Only a file that the user named can rule one out."""
        for diagnosis in diagnoses:
            for inspection in self._checked:
                trial = copy.deepcopy(diagnosis)
                confirm_with_data([trial], catalogue, inspection, self._options)
                if self._named or (trial.confirmation and trial.confirmation.status == "confirmed"):
                    vars(diagnosis).update(vars(trial))
                    break

    def rows(self) -> PrivateRows:
        return rows_of(self._checked)

    def describe(self) -> list[DataFile]:
        return [*map(_describe, self._checked), *self._unread]


def _may_be_data(path: Path) -> bool:
    is_hidden = any(part.startswith(".") and part != ".." for part in path.parent.parts[-6:])
    if is_hidden and not path.is_relative_to(Path.cwd()):
        return False
    return os.path.isfile(path) and path.parts[1] not in ("proc", "sys", "etc")


def _is_labelled(inspection: Inspection) -> bool:
    """Tell rows with classes from settings, predictions and rows that are still to be labelled."""
    classes = inspection.classes
    repeat = len(classes) > 1 and sum(classes.values()) > len(classes)
    return repeat or inspection.dataset.task.pairs


def _describe(inspection: Inspection) -> DataFile:
    dataset, errors = inspection.dataset, []
    for finding in (each for each in inspection.findings if each.kind.severity == "error"):
        row = finding.rows[0].as_py()
        first = row_place(row + 1, dataset.table.source.lines([row])[0])
        errors.append(f"{finding.id}: {counted(len(finding.rows), 'row')}, from row {first}")
    return DataFile(file=encodable(str(dataset.path)), read_as=dataset.describe(), errors=errors)
