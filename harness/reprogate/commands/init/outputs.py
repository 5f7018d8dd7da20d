"""Working out which of a command's outputs has one answer for each evaluation row."""

import contextlib
import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reprogate.api.intake import Intake, is_integer
from reprogate.api.labels import as_labels
from reprogate.api.stops import Fail
from reprogate.commands.init.inputs import DataFile
from reprogate.commands.init.observation import Observation
from reprogate.runtime.worker.targets.outputs import PredictionFile

Column = str | int | list[str] | None

_MOST_BYTES = 64 * 1024**2
_MOST_COLUMNS = 50
_SAYS_PREDICTED = re.compile(r"(?i)pred|guess|answer|submi|hat|logit|prob|score|result|output")
_SCORE = re.compile(r"(?i)([a-z_' ]{0,24}(?:acc(?:uracy)?(?![a-z])|P@1)[^\d\n]{0,40}?)\d*\.?\d+")


@dataclass(frozen=True)
class Answers:
    """One way to read an output as a label for each row of ``eval``."""

    file: Path
    format: str
    column: Column
    eval: DataFile
    labels: list[str]
    order: list[str]  # of the classes, in the program's ids or scores
    direct: bool  # the values are labels, and not ids or scores

    @property
    def may_be_a_copy(self) -> bool:
        """Whether these are the file's own labels exactly, under a name that does not deny it."""
        return self.labels == self.eval.labels and not _SAYS_PREDICTED.search(str(self.column))

    def rivals(self, best: "Answers") -> bool:
        """Say whether this reading is different, and likely enough to ask about."""
        whole_table = self.file == best.file and self.column is None  # its index taken for scores
        return self.labels != best.labels and not (self.may_be_a_copy or whole_table)


def find_answers(
    seen: Observation, files: Sequence[DataFile], classes: Sequence[str]
) -> list[Answers]:
    """List every reading that fits one of the files, the likeliest first."""
    order = sorted(classes, key=int) if all(map(is_integer, classes)) else list(classes)
    found: list[Answers] = []
    for output in (*seen.written, seen.stdout):
        if seen.real(output).stat().st_size <= _MOST_BYTES:
            found += _readings(output, seen.real(output).read_bytes(), files, order)

    def likelihood(each: Answers) -> tuple[bool, ...]:
        named = [bool(_SAYS_PREDICTED.search(name)) for name in (str(each.column), each.file.name)]
        return not each.may_be_a_copy, *named, each.direct, each.eval is files[0]

    return sorted(found, key=likelihood, reverse=True)


def find_accuracy(output: str) -> list[str]:
    """List a pattern for each kind of accuracy that was printed, the likeliest first."""
    openings = [" ".join(found[1].split()) for found in _SCORE.finditer(output)][::-1]
    kinds = ("test", "eval", "val|dev", "")
    ranked = [each for kind in kinds for each in openings if re.search(kind, each.lower())]
    return [
        r"\s*".join(map(re.escape, opening.split())) + r"\s*([\d.]+%?)"
        for opening in dict.fromkeys(ranked)
        if "train" not in opening.lower()
    ]


def _readings(
    output: Path, content: bytes, files: Sequence[DataFile], order: list[str]
) -> Iterator[Answers]:
    first = PredictionFile(content, "lines", None, order)
    likely = first.likely_format()
    # A single column under a header looks like lines, and scores on lines look like a table.
    for format in {"lines": ["lines", "csv"], "csv": ["csv", "lines"]}.get(likely, [likely]):
        for column in _columns(first, format):
            with contextlib.suppress(Fail):
                values = PredictionFile(content, format, column, order).read()
                for file in (file for file in files if file.rows == len(values)):
                    labels = as_labels(values, order, Intake(order))
                    if set(labels) <= set(order):
                        direct = labels == [*map(str, values)]
                        own = order if direct else _order_by_agreement(labels, file.labels, order)
                        labels = [own[order.index(label)] for label in labels]
                        yield Answers(output, format, column, file, labels, own, direct)


def _columns(file: PredictionFile, format: str) -> list[Column]:
    names: list[str] = []
    first = next((line for line in file.lines if line.strip()), "")
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError, csv.Error):
        if format in ("csv", "tsv"):
            names = next(csv.reader([first], delimiter="," if format == "csv" else "\t"), [])
            names = [name.strip() for name in names[:_MOST_COLUMNS]]
            scores = [name for name in names if re.search(r"(?i)(?:prob|score|logit|p_).*", name)]
            return [None, *names, *[scores] * (len(scores) > 1), *range(len(names))]
        if format in ("json", "jsonl"):
            value = json.loads(file.content if format == "json" else first)
            value = value[0] if isinstance(value, list) else value
            names = list(value)[:_MOST_COLUMNS] if isinstance(value, dict) else []
    return [None, *names]


def _order_by_agreement(labels: list[str], true: list[str] | None, order: list[str]) -> list[str]:
    """Name each of the program's ids after the class that most of its rows have, if all differ."""
    pairs = list(zip(labels, true or (), strict=False))
    votes = [Counter(right for given, right in pairs if given == name) for name in order]
    agreed = [count.most_common(1)[0][0] for count in votes if count]
    return agreed if sorted(agreed) == sorted(order) else order
