"""The rows of the files that a command read, as its detectors get them."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reprogate.api import events
from reprogate.api.recording import DataFile, Recording
from reprogate.commands.confirmation import may_be_data
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError

if TYPE_CHECKING:
    from reprogate.data.dataset import Dataset

_MOST_ROWS = 60_000  # of all files together
_MOST_COLUMNS = 40
_MOST_OTHERS, _LARGEST_OTHER = 12, 8 << 20
_LARGEST_TEXT = 32 << 10
_WORDS_OF_A_TEXT = 2  # on average


def data_files(
    recording: Recording, labelled: Sequence["Dataset"], opened: Iterable[Path]
) -> list[DataFile]:
    """List the labelled files, and then the texts of any others.

    A file that the run wrote itself is left out if it can be: its rows are in the one before it.
    """
    written = {Path(each.file) for each in recording.events(events.Written)}
    known = {each.path.absolute() for each in labelled}
    datasets = [each for each in labelled if each.path.absolute() not in written] or labelled
    datasets = list({_content(each): each for each in datasets}.values())
    share = _MOST_ROWS // (len(datasets) or 1)
    files = [_labelled(each, share) for each in datasets]
    others = [each for each in opened if each not in known | written and may_be_data(each)]
    if len(others) > 2 * _MOST_OTHERS:
        return [*files, _file_a_text(others)]
    for path in others[:_MOST_OTHERS]:
        if path.stat().st_size <= _LARGEST_OTHER:
            with contextlib.suppress(OSError):
                files.append(_unlabelled(path))
    return files


def _content(dataset: "Dataset") -> object:
    return dataset.table.rows, *dataset.texts[:20].to_pylist()


def _labelled(dataset: "Dataset", most: int) -> DataFile:
    chosen = [column[:most].to_pylist() for column in dataset.text_columns]
    used = {dataset.text, dataset.pair}
    others = [
        column[:most].to_pylist()
        for at, column in enumerate(dataset.table.columns[:_MOST_COLUMNS])
        if at not in used
    ]
    texts = [*chosen, *filter(_is_text, others)] if dataset.answers.tokens is None else chosen
    columns = [dataset.labels[:most].to_pylist(), *others]
    return DataFile(str(dataset.path), texts, columns, dataset.table.rows > most)


def _is_text(values: Sequence[str | None]) -> bool:
    some = [each for each in values[:200] if each]
    return sum(len(each.split()) for each in some) > _WORDS_OF_A_TEXT * len(some)


def _file_a_text(paths: Sequence[Path]) -> DataFile:
    """Take each of many small files for a row, and its folder for its class."""
    small = [each for each in paths if each.stat().st_size <= _LARGEST_TEXT]
    texts = [each.read_text(errors="replace") for each in small]
    return DataFile("", [texts], [[each.parent.name for each in small]], is_partial=True)


def _unlabelled(path: Path) -> DataFile:
    """Take a table's columns of text, or else each line for a text."""
    from reprogate.data.reader import read_table

    most = _MOST_ROWS // _MOST_OTHERS
    if path.suffix.lower() != ".txt":
        with contextlib.suppress(UsageError):
            table = read_table(path, ReadOptions())
            columns = [each[:most].to_pylist() for each in table.columns[:_MOST_COLUMNS]]
            return DataFile(str(path), [*filter(_is_text, columns)])
    lines = path.read_text(errors="replace").splitlines()
    return DataFile(str(path), [[each for each in lines if " " in each][:most]])
