"""The user's rows as trials: the whole file split for ``dataset``, and a sample to poison."""

import functools
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from reprogate.api.tasks.base import Task
from reprogate.api.trial import Row, Trial
from reprogate.data.answers import fold_label
from reprogate.data.dataset import Dataset, is_blank, read_dataset
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError
from reprogate.text import counted, row_place

_HELD_OUT = 0.2
_SAMPLE_ROWS = 750
_SAMPLE_CLASSES = 8


class OwnData(NamedTuple):
    """The trials ``whole`` and ``sample``, with notes on how their files were read."""

    trials: dict[str, Trial]
    notes: list[str]
    task: Task


def load_trials(
    path: Path, options: ReadOptions, eval: Path | None = None, expected: str | None = None
) -> OwnData:
    dataset = read_dataset(path, options, expected=expected)
    task, (by_class, poison) = dataset.task, _sort_rows(dataset)
    rng = random.Random(0)
    classes = sorted(by_class.values(), key=lambda rows: (-len(rows), rows[0].label))
    classes = [_shuffled(rows, rng) for rows in classes]
    labels = {row.label for rows in classes for row in rows}
    if len(labels) < 2 or len(classes[0]) < 2:
        problem = "fewer than two classes" if len(labels) < 2 else "no class with two rows"
        raise UsageError(f"{path} has {problem} to train on ({dataset.describe()}). Check --label.")
    largest = classes[:_SAMPLE_CLASSES]
    if eval is None:
        sample = [rows[: _SAMPLE_ROWS // len(largest)] for rows in largest]
        trials = {"whole": _split(classes, poison, rng), "sample": _split(sample, [], rng)}
        return OwnData(trials, _notes(dataset), task)

    other = read_dataset(eval, dataset.options_for_another(options))
    held_out, eval_poison = _sort_rows(other)
    eval_poison += [row for name, rows in held_out.items() if name not in by_class for row in rows]
    if not any(_group(rows[0], task) in held_out for rows in largest):
        _refuse_unlabelled(other, bool(held_out))
        step = (
            "They differ in letter case, spaces, a full stop or encoding: write them alike"
            if set(map(fold_label, held_out)) & set(map(fold_label, by_class))
            else "Check --eval"
        )
        raise UsageError(f"no row of {eval} has one of the main labels of {path}. {step}.")

    def take(kept: list[list[Row]], rows_each: int | None, held_each: int | None) -> Trial:
        train = [row for rows in kept for row in rows[:rows_each]]
        groups = [held_out.get(_group(rows[0], task), []) for rows in kept]
        evaluation = [row for rows in groups for row in rows[:held_each]]
        return Trial(_shuffled(train, rng), _shuffled(evaluation, rng))

    held_each = round(_SAMPLE_ROWS * _HELD_OUT) // len(largest)
    whole = replace(take(classes, None, None), train_poison=poison, eval_poison=eval_poison)
    sampled = take(largest, _SAMPLE_ROWS // len(largest) - held_each, held_each)
    return OwnData({"whole": whole, "sample": sampled}, _notes(dataset) + _notes(other), task)


def load_listed(path: Path, options: ReadOptions) -> OwnData:
    """Return the trial ``listed``: every row in order, for a model that only predicts."""
    dataset = read_dataset(path, options)
    rows = [Row(row.text, None) if bad else row for row, bad in _rows(dataset)]
    _refuse_unlabelled(dataset, any(row.label is not None for row in rows))
    return OwnData({"listed": Trial([], rows)}, _notes(dataset), dataset.task)


def _group(row: Row, task: Task) -> str:
    """Return what a split keeps in proportion: the class, where a row has just one."""
    return str(row.label) if task.one_class_a_row else ""


def _rows(dataset: Dataset) -> Iterator[tuple[Row, bool]]:
    """Yield each row, and whether it lacks a text or a label."""
    _refuse_malformed(dataset)
    blank = functools.reduce(pc.or_, map(is_blank, dataset.text_columns))
    unusable = pc.or_(blank, dataset.is_missing(dataset.labels)).to_pylist()
    pairs = zip(dataset.texts.to_pylist(), dataset.labels.to_pylist(), unusable, strict=True)
    for text, label, bad in pairs:
        yield Row(text or None, label if dataset.answers.may_be_empty else label or None), bad


def _sort_rows(dataset: Dataset) -> tuple[dict[str, list[Row]], list[Row]]:
    """Return the usable rows by group, and those with no text or no label."""
    poison: list[Row] = []
    by_class: dict[str, list[Row]] = defaultdict(list)
    for row, bad in _rows(dataset):
        (poison if bad else by_class[_group(row, dataset.task)]).append(row)
    return dict(by_class), poison


def _notes(dataset: Dataset) -> list[str]:
    notes = [dataset.describe(), *dataset.table.notes]
    if cut := dataset.table.surrogates.get(dataset.text):
        first = row_place(cut[0] + 1, dataset.table.source.lines(cut[:1])[0])
        notes.append(
            f"in {counted(len(cut), 'row')}, from row {first}, the text holds half of a character. "
            "Targets get it as an escape such as \\ud83d, so a crash on it is not tested: see "
            "reprogate check."
        )
    return [f"{dataset.path.name}: {note}" for note in notes]


def _split(classes: list[list[Row]], poison: list[Row], rng: random.Random) -> Trial:
    """Hold out the same share of each class. A class of one row goes to training."""
    train, evaluation = [], []
    for rows in classes:
        held_out = max(1, round(len(rows) * _HELD_OUT)) if len(rows) > 1 else 0
        evaluation += rows[:held_out]
        train += rows[held_out:]
    return Trial(_shuffled(train, rng), _shuffled(evaluation, rng), poison)


def _shuffled(rows: list[Row], rng: random.Random) -> list[Row]:
    return sorted(rows, key=lambda _: rng.random())


def _refuse_unlabelled(dataset: Dataset, has_usable_rows: bool) -> None:
    if not has_usable_rows:
        raise UsageError(
            f"no row of {dataset.path} has both a text and a label ({dataset.describe()}). "
            "Give labelled rows, or check --text and --label."
        )


def _refuse_malformed(dataset: Dataset) -> None:
    table, faulty = dataset.table, dataset.answers.faulty
    problems = {row: id for id, rows in faulty.items() for row in rows.to_pylist()}
    problems |= table.malformed
    if problems:
        row, problem = min(problems.items())
        line = table.source.lines([row])[0]
        others = f", and {len(problems) - 1:,} more" if len(problems) > 1 else ""
        raise UsageError(
            f"{dataset.path}: row {row_place(row + 1, line)} is malformed "
            f"({problem}){others}. Run reprogate check --clean OUT on it."
        )
