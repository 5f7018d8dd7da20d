"""The user's rows as trials: the whole file split for ``dataset``, and a sample to poison."""

import random
from collections import defaultdict
from pathlib import Path

import pyarrow.compute as pc

from reprogate.api.trial import Row, Trial
from reprogate.data.dataset import Dataset, is_blank, is_missing_label, read_dataset
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError
from reprogate.messages.text import row_place

_HELD_OUT = 0.2
_SAMPLE_ROWS = 750
_SAMPLE_CLASSES = 8


def load_trials(path: Path, options: ReadOptions) -> tuple[dict[str, Trial], list[str]]:
    """Read a file into the trials ``whole`` and ``sample``, with notes on how it was read."""
    dataset = read_dataset(path, options)
    _refuse_malformed(dataset)
    unusable = pc.or_(is_blank(dataset.texts), is_missing_label(dataset.labels)).to_pylist()
    poison: list[Row] = []
    by_class: dict[str, list[Row]] = defaultdict(list)
    pairs = zip(dataset.texts.to_pylist(), dataset.labels.to_pylist(), unusable, strict=True)
    for text, label, bad in pairs:
        (poison if bad else by_class[label]).append(Row(text or None, label or None))
    rng = random.Random(0)
    classes = sorted(by_class.values(), key=lambda rows: (-len(rows), rows[0].label))
    for rows in classes:
        rows.sort(key=lambda _: rng.random())
    if len(classes) < 2 or len(classes[0]) < 2:
        problem = "fewer than two classes" if len(classes) < 2 else "no class with two rows"
        raise UsageError(f"{path} has {problem} to train on ({dataset.describe()}). Check --label.")
    largest = classes[:_SAMPLE_CLASSES]
    sample = [rows[: _SAMPLE_ROWS // len(largest)] for rows in largest]
    trials = {"whole": _split(classes, poison, rng), "sample": _split(sample, [], rng)}
    return trials, [f"{path.name}: {note}" for note in (dataset.describe(), *dataset.table.notes)]


def _split(classes: list[list[Row]], poison: list[Row], rng: random.Random) -> Trial:
    """Hold out the same share of each class. A class of one row goes to training."""
    train, evaluation = [], []
    for rows in classes:
        held = max(1, round(len(rows) * _HELD_OUT)) if len(rows) > 1 else 0
        evaluation += rows[:held]
        train += rows[held:]
    for rows in (train, evaluation):
        rows.sort(key=lambda _: rng.random())
    return Trial(train, evaluation, poison)


def _refuse_malformed(dataset: Dataset) -> None:
    table = dataset.table
    if table.malformed:
        row, problem = next(iter(table.malformed.items()))
        line = table.source.lines([row])[0]
        others = f", and {len(table.malformed) - 1:,} more" if len(table.malformed) > 1 else ""
        raise UsageError(
            f"{dataset.path}: row {row_place(row + 1, line)} is malformed "
            f"({problem}){others}. Run reprogate check --clean OUT on it."
        )
