"""Working out which of the files that a command read hold its rows, and in what format."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from reprogate.commands.init.observation import ObservedRun
from reprogate.data.dataset import MISSING_LABELS, Dataset, read_dataset
from reprogate.data.options import ReadOptions
from reprogate.data.reader import read_table
from reprogate.errors import UsageError

_NOT_DATA = {".py", ".ipynb", ".sh", ".toml", ".yaml", ".yml", ".md", ".cfg", ".ini", ".bin", ".pt"}
_NOT_DATA |= {".safetensors", ".onnx", ".pkl", ".dll", ".so", ".r", ".js", ".cs", ".vec", ".npy"}
_MODEL_FILES = re.compile(r"(?:.*config|tokenizer|vocab|merges|.*_map|added_tokens)\.\w+")
_FORMATS = ("csv", "jsonl", "json", "parquet", "fasttext", "conll")  # those that can be written
_MOST_CANDIDATES = 4


@dataclass(frozen=True)
class InputFile:
    path: Path
    rows: int
    labels: list[str] | None  # one for each row, if it has that column


@dataclass(frozen=True)
class Inputs:
    """One labelled file taken as the training file, and the others that are laid out like it."""

    train: Dataset
    classes: list[str]
    others: list[InputFile]  # for evaluation, for validation, and any more


def find_inputs(seen: ObservedRun) -> list[Inputs]:
    """List the labelled files that were read: first those with others like them, largest first."""
    files = list(filter(_may_be_data, seen.read))
    labelled = [dataset for dataset in map(_labelled, files) if dataset]
    found = []
    for train in sorted(labelled, key=lambda each: -each.table.rows)[:_MOST_CANDIDATES]:
        alike = {path: file for path in files if (file := _like(train, path))}
        labels = {label.strip() for label in alike.pop(train.path).labels or ()}
        found.append(Inputs(train, sorted(labels - set(MISSING_LABELS)), list(alike.values())))
    return sorted(found, key=lambda each: not each.others)


def is_labelled(file: Path) -> bool:
    return os.path.isfile(file) and _may_be_data(file) and _labelled(file) is not None


def _may_be_data(file: Path) -> bool:
    return file.suffix.lower() not in _NOT_DATA and not _MODEL_FILES.fullmatch(file.name)


def format_keys(train: Dataset) -> dict[str, object] | None:
    """Describe the training file's layout in the config's keys; ``None`` if they cannot."""
    table = train.table
    if table.compressed or table.format not in _FORMATS:
        return None
    keys: dict[str, object] = {"format": table.format}
    if table.punctuation:
        separator = table.punctuation.separator.decode()
        keys = {"format": "tsv"} if separator == "\t" else {"separator": separator}
        keys["header"] = table.names is not None
    names = list(table.names or [f"column{index}" for index in range(len(table.columns))])
    if table.names is None:
        names[train.text], names[train.label] = "text", "label"
        if train.pair is not None:
            names[train.pair] = "text_pair"
    labels = [names[each] for each in train.label_columns]
    texts = [names[each] for each in (train.text, train.pair) if each is not None]
    keys |= {"task": train.task.name} if not train.task.one_class_a_row else {}
    keys |= dict(zip(("text", "text_pair"), texts, strict=False))
    keys["label"] = labels if len(labels) > 1 else labels[0]
    if names != [*texts, *labels] and not table.roles:
        keys["columns"] = names
    return keys


def _labelled(path: Path) -> Dataset | None:
    """Read a file if it looks like training rows: regular, with labels that repeat."""
    try:
        dataset = read_dataset(path, ReadOptions())
    except UsageError:
        return None
    rows, classes = dataset.table.rows, len(dataset.labels.unique())
    regular = len(dataset.table.malformed) <= rows / 10
    most = rows / 2 if dataset.task.one_class_a_row else rows
    return dataset if regular and 2 <= classes <= most else None


def _like(train: Dataset, path: Path) -> InputFile | None:
    """Read a file if it has the training file's text column. It may lack the labels."""
    names = train.table.names
    try:
        options = ReadOptions(header=True if names and train.table.has_header else None)
        table = train.table if path == train.path else read_table(path, options)
    except UsageError:
        return None
    if names and names[train.text] in (table.names or ()):
        own = list(table.names or ())
        at = own.index(names[train.label]) if names[train.label] in own else None
    elif not names and len(table.columns) == len(train.table.columns):
        at = train.label
    else:
        return None
    labels = None if at is None else [each or "" for each in table.columns[at].to_pylist()]
    return InputFile(path, table.rows, labels)
