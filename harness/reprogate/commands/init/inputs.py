"""Working out which of the files that a command read hold its rows, and in what format."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reprogate.commands.init.observation import Observation
from reprogate.data.dataset import MISSING_LABELS, Dataset, read_dataset
from reprogate.data.delimited_source import DelimitedSource
from reprogate.data.options import ReadOptions
from reprogate.data.reader import read_table
from reprogate.errors import UsageError

_NOT_DATA = {".py", ".ipynb", ".sh", ".toml", ".yaml", ".yml", ".md", ".cfg", ".ini", ".bin", ".pt"}
_NOT_DATA |= {".safetensors", ".onnx", ".pkl", ".dll", ".so", ".r", ".js", ".cs", ".vec", ".npy"}
_MODEL_FILES = re.compile(r"(?:.*config|tokenizer|vocab|merges|.*_map|added_tokens)\.\w+")
_FORMATS = {
    "JSON Lines": "jsonl",
    "JSON": "json",
    "Parquet": "parquet",
    "fastText": "fasttext",
    "CoNLL": "conll",
}
_ROLE_WORDS = {
    "eval": "test|eval|evaluation|predict|hold|held",
    "validation": "val|valid|validation|dev",
    "train": "train|trn",
}
_MOST_READINGS = 3


@dataclass(frozen=True)
class DataFile:
    path: Path
    rows: int
    labels: list[str] | None  # one for each row, if it has that column


@dataclass
class Inputs:
    """The data files by role. ``questions`` holds what their names and sizes leave open."""

    train: Dataset
    roles: dict[str, DataFile]
    others: list[DataFile]
    questions: list[str]
    is_named: bool  # the training file's name or flag says what it is

    @property
    def classes(self) -> list[str]:
        labels = {label.strip() for label in self.roles["train"].labels or ()}
        return sorted(labels - set(MISSING_LABELS))


def find_inputs(seen: Observation) -> list[Inputs]:
    """List the ways to give roles to the files that were read, the likeliest first."""
    files = list(filter(_may_be_data, seen.read))
    labelled = [dataset for dataset in map(_labelled, files) if dataset]
    hints = {file: _role_by_name(seen, file) for file in files}
    labelled.sort(key=lambda d: (hints[d.path] != "train", bool(hints[d.path]), -d.table.rows))
    if not labelled:
        return []
    alike = [each for each in labelled if _like(labelled[0], each.path)][:_MOST_READINGS]
    unnamed = dict.fromkeys(files)  # a name that was wrong about one file says nothing of the rest
    return [_around(each, files, hints if each is alike[0] else unnamed) for each in alike]


def is_labelled(file: Path) -> bool:
    return os.path.isfile(file) and _may_be_data(file) and _labelled(file) is not None


def _may_be_data(file: Path) -> bool:
    return file.suffix.lower() not in _NOT_DATA and not _MODEL_FILES.fullmatch(file.name)


def _around(train: Dataset, files: list[Path], hints: Mapping[Path, str | None]) -> Inputs:
    inputs = Inputs(train, {}, [], [], is_named=hints[train.path] == "train")
    for file in filter(None, (_like(train, path) for path in files)):
        role = "train" if file.path == train.path else hints[file.path]
        if role and role not in inputs.roles and (role != "train" or file.path == train.path):
            inputs.roles[role] = file
        else:
            inputs.others.append(file)
    if len(train.table.columns) > 2:
        text, label = (train.name(column) for column in (train.text, train.label))
        inputs.questions.append(
            f"Are {text!r} and {label!r} the text and the label? If not, change `text` and `label`."
        )
    return inputs


def format_keys(train: Dataset) -> dict[str, object] | None:
    """Describe the training file's layout in the config's keys; ``None`` if they cannot."""
    table, source = train.table, train.table.source
    format = next((_FORMATS[each] for each in table.read_as if each in _FORMATS), None)
    if "gzip" in table.read_as or not (format or isinstance(source, DelimitedSource)):
        return None
    keys: dict[str, object] = {"format": format}
    if isinstance(source, DelimitedSource):
        separator = source.dialect.separator.decode()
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


def _like(train: Dataset, path: Path) -> DataFile | None:
    """Read a file if it has the training file's text column. It may lack the labels."""
    names = train.table.names
    try:
        options = ReadOptions(header=True if names and "a header" in train.table.read_as else None)
        table = train.table if path == train.path else read_table(path, options)
    except UsageError:
        return None
    if names and names[train.text] in (table.names or ()):
        at = (
            table.names.index(names[train.label])
            if table.names and names[train.label] in table.names
            else None
        )
    elif not names and len(table.columns) == len(train.table.columns):
        at = train.label
    else:
        return None
    labels = None if at is None else [each or "" for each in table.columns[at].to_pylist()]
    return DataFile(path, table.rows, labels)


def _role_by_name(seen: Observation, file: Path) -> str | None:
    """Go by the flag that names the file, then by its own name, and then by its folder's."""
    line = " ".join(seen.words)
    parts = [re.escape(part) for part, path in seen.named.items() if path == file]
    flags = [flag for part in parts for flag in re.findall(rf"(-[\w-]+)[ =]{part}(?!\S)", line)]
    names = [*flags, file.name, Path(seen.shown(file)).parent.name]
    for name in names:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        for role, stems in _ROLE_WORDS.items():  # whole words: "latest" is no test
            if any(re.fullmatch(f"(?:{stems})(?:ing|set|data|out|file)?", word) for word in words):
                return role
    return None
