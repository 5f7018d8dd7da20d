"""A real class named ``None``, as intent data sets have.

pandas reads it as missing. ``dropna()`` then deletes the class without a word, and without it the
rows reach the loss with no label. This is valid data: a target must learn the class.
"""

from __future__ import annotations

from collections.abc import Sequence

from reprogate import Cell, Row, Trial, scenario
from reprogate_repros.standalone import script
from reprogate_repros.targets import READY


@scenario(
    "null-like-label",
    faults=["label-read-as-missing", "label-out-of-range"],
    standalone={None: script("null_like_label")},
    environments=READY,
)
def null_like_label(cell: Cell) -> str:
    """A real class named None."""
    trial = cell.trial()
    renamed = "None" if "None" in trial.classes else trial.classes[0]

    def rename(rows: Sequence[Row]) -> list[Row]:
        return [Row(row.text, "None") if row.label == renamed else row for row in rows]

    return cell.judge(Trial(rename(trial.train), rename(trial.eval)))
