"""Reading a job's files, dropping the rows that cannot be trained on, and keying the labels."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy
import pandas
from numpy.typing import NDArray

from reprogate_repros.reference.guards import DataError, Guards

_MISSING_LABELS = ("", "NaN", "nan")
_ROWS_SHOWN = 5
IGNORED = -100  # both backends' losses skip rows with this target


def read_rows(path: Path, guards: Guards) -> pandas.DataFrame:
    """Read ``text``, any ``text_pair``, and ``label``. The index is the row number, from 1."""
    # By default pandas reads "None", "NA" and "null" as missing, which loses classes so named.
    frame = pandas.read_csv(path, dtype=str, keep_default_na=not guards.verbatim)
    frame["label"] = frame["label"].mask(
        frame["label"].fillna("").str.strip().isin(_MISSING_LABELS)
    )
    for name in frame.columns.drop("label") if guards.empty_text else ():
        frame[name] = frame[name].fillna("")
    frame.index += 1
    return frame


def drop_unusable(frame: pandas.DataFrame, guards: Guards) -> pandas.DataFrame:
    """Drop the rows with no label or no text, and say which they were."""
    if guards.labels:
        frame = _drop(frame, frame["label"].isna(), "no label")
    if guards.empty_text:
        for name in frame.columns.drop("label"):
            frame = _drop(frame, frame[name].str.strip().isin(("", "[]")), "no text")
    return frame


def _drop(frame: pandas.DataFrame, unusable: pandas.Series[bool], why: str) -> pandas.DataFrame:
    numbers = frame.index[unusable]
    if len(numbers):
        shown = ", ".join(map(str, numbers[:_ROWS_SHOWN]))
        more = ", ..." if len(numbers) > _ROWS_SHOWN else ""
        print(f"dropped {len(numbers):,} training rows with {why}: rows {shown}{more}")
    return frame[~unusable]


class LabelKeys:
    """Maps labels to a loss's targets. As in ML.NET, keys count from 1, and 0 means unknown."""

    def __init__(self, training_labels: Iterable[object]) -> None:
        self.classes = sorted({label for label in training_labels if isinstance(label, str)})
        self._keys: dict[object, int] = {name: key for key, name in enumerate(self.classes, 1)}

    def targets(self, labels: Iterable[object], guards: Guards) -> NDArray[numpy.int64]:
        """Return each label's key minus 1. In uint32, key 0 wraps around to 4294967295."""
        keys = numpy.array([self._keys.get(label, 0) for label in labels], dtype=numpy.uint32)
        targets = (keys - numpy.uint32(1)).astype(numpy.int64)
        if guards.labels:
            targets[keys == 0] = IGNORED
            check_targets(targets, len(self.classes))
        return targets


def check_targets(targets: NDArray[numpy.int64], classes: int) -> None:
    """Raise on an out-of-range target: ORT would crash on it or accept it, and CUDA assert."""
    bad = numpy.flatnonzero((targets != IGNORED) & ((targets < 0) | (targets >= classes)))
    if len(bad):
        raise DataError(
            f"row {bad[0] + 1} has the target {targets[bad[0]]}, outside 0 to {classes - 1}"
        )
