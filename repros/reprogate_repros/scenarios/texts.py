"""Texts that are empty, or too long."""

from __future__ import annotations

import itertools

from reprogate import Cell, Row, scenario
from reprogate_repros.standalone import script
from reprogate_repros.targets import EVERY_TASK, READY

_TEXTS = {"missing": None, "empty": "", "whitespace": " \t ", "whole-batch": " "}


@scenario(
    "empty-text-rows",
    faults=["empty-text"],
    variants=list(_TEXTS),
    standalone={
        name: script("blank_text" if text else "missing_text") for name, text in _TEXTS.items()
    },
    environments=READY,
    tasks=EVERY_TASK,
    as_is=True,
)
def empty_text_rows(cell: Cell) -> str:
    """Rows whose text is missing, empty or whitespace, and a whole batch of them.

    From https://github.com/dotnet/machinelearning-modelbuilder/issues/2427, where a file with blank
    rows ended in a cuBLAS error. On the CPU, a missing text stops the tokenizer and a blank one
    silently turns the loss to NaN. A target should drop such rows, or refuse them by number.
    """

    def blank(row: Row) -> Row:
        return Row(_TEXTS[str(cell.variant)], row.label)

    if cell.variant != "whole-batch":
        return cell.judge(cell.trial().poisoned(blank))
    # Training shuffles and evaluation does not: 64 in a row there fill a batch of 32 or fewer.
    return cell.judge(cell.trial().poisoned(blank, rows=64).poisoned(blank, rows=64, file="eval"))


@scenario(
    "long-text",
    faults=["sequence-too-long"],
    standalone={None: script("long_text")},
    environments=READY,
    tasks=EVERY_TASK,
    as_is=True,
)
def long_text(cell: Cell) -> str:
    """Training rows of 5,000 words.

    As in https://github.com/huggingface/sentence-transformers/issues/929. The error speaks of an
    index or a shape, never of a row. A target should truncate, or refuse the rows by number.
    """
    return cell.judge(cell.trial().poisoned(lambda row: resized(row, 5000), rows=3))


def resized(row: Row, count: int) -> Row:
    """Return a row with exactly ``count`` words, starting its text over if it has too few."""
    words = itertools.islice(itertools.cycle(str(row.text).split()), count)
    return Row(" ".join(words), row.label)
