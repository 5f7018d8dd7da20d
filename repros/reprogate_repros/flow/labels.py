"""Setting the labels that a program used beside those that its files give the same rows."""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from reprogate import events
from reprogate_repros.flow import metrics
from reprogate_repros.flow.evaluations import Evaluation
from reprogate_repros.flow.files import Files, Line, Reading
from reprogate_repros.flow.metrics import MULTI, SINGLE, TAGS

AGREES = 0.9  # rows are matched by their words, which errs now and then
FEWEST_PAIRS = 15
_MOST_CLASSES = 10_000
_MOST_OF_THEM = 0.8


@dataclass
class Pairing:
    """One column of the files, beside the labels of the same rows."""

    column: int
    pairs: list[tuple[str, Any]]
    agreement: float

    @property
    def numbering(self) -> dict[str, Any]:
        return metrics.usual(self.pairs)

    def has_same_shares(self) -> bool:
        """Say whether the labels could be the column's values in another order."""
        sides = [sorted(Counter(side).values(), reverse=True) for side in zip(*self.pairs)]
        apart = sum(abs(a - b) for a, b in itertools.zip_longest(*sides, fillvalue=0))
        is_alike = abs(len(sides[0]) - len(sides[1])) <= 0.3 * len(sides[0])
        return is_alike and apart / 2 <= 0.1 * len(self.pairs) + len(self.pairs) ** 0.5 / 2


def value_at(files: Files, lines: Sequence[Line], column: int) -> str | None:
    """Return the value that all of these lines have in a column."""
    found = set()
    for line in lines[:50]:
        columns = files.files[line.file].columns
        if column < len(columns):
            found.add(columns[column][line.row])
    return found.pop() if len(found) == 1 else None


def pairings(
    files: Files, reading: Reading, labelled: Iterable[tuple[int, Any]], task: str
) -> list[Pairing]:
    """Pair rows' labels with each column of their lines. The one that agrees best comes first."""
    found = [(row, label) for row, label in labelled if row in reading.lines and label is not None]
    paired = []
    for column in range(max((len(each.columns) for each in files.files), default=0)):
        pairs = []
        for row, label in found:
            value = value_at(files, reading.lines[row], column)
            if value is not None and task == TAGS:
                tags = _tags_by_token(value, reading.samples[row], len(label))
                pairs += [(tag, n) for tag, n in zip(tags, label) if tag and n >= 0]
            elif value is not None:
                pairs.append((value, _key(label)))
        agreement, repeats = metrics.determination(pairs)
        if repeats >= FEWEST_PAIRS:
            paired.append(Pairing(column, pairs, max(agreement, _in_order(pairs))))
    # Of those that agree, the first is the likeliest to be the labels.
    return sorted(paired, key=lambda each: -min(each.agreement, AGREES + 0.08))


def _tags_by_token(value: str, sample: events.Sample, tokens: int) -> list[str]:
    """Put each word's tag on its first token. Return none if the tokens' words are unknown."""
    tags = value.split()
    words = bin(sample.starts).count("1")
    if words == len(tags) or (sample.starts and sample.words and sample.is_cut):
        waiting = iter(tags)
        return [next(waiting, "") if sample.starts >> at & 1 else "" for at in range(tokens)]
    return []


def _in_order(pairs: Sequence[tuple[str, Any]]) -> float:
    """Scores, and classes that are cut from them, follow a column of numbers by their order."""
    try:
        numbers, labels = [float(v) for v, _ in pairs], [float(label) for _, label in pairs]
    except (ValueError, TypeError):
        return 0.0
    if len(set(numbers)) <= 10:
        return 0.0
    return abs(metrics.correlation(metrics.ranks(numbers), metrics.ranks(labels)))


def read_from_files(
    evaluation: Evaluation, files: Files, reading: Reading, trained: Pairing
) -> None:
    """Give an evaluation its rows' own labels, if nearly all of the rows are found."""
    numbering, rows = trained.numbering, evaluation.rows
    if len(reading.lines) < 0.5 * len(set(rows)):
        return
    columns = max(len(each.columns) for each in files.files)
    for column in dict.fromkeys([trained.column, *range(columns)]):
        values = [value_at(files, reading.lines.get(row, ()), column) for row in rows]
        own = [numbering.get(each or "") for each in values]
        for at, given in enumerate(evaluation.predictions or ()) if evaluation.task == TAGS else ():
            value = values[at]
            tags = _tags_by_token(value, reading.samples[rows[at]], len(given)) if value else []
            own[at] = [numbering.get(tag, -100) for tag in tags] or None
        if len(own) - own.count(None) >= 0.5 * len(rows):
            evaluation.values = values
            if evaluation.task == MULTI:
                own = [each if each is None else list(each) for each in own]
            evaluation.own = own if own.count(None) <= (1 - _MOST_OF_THEM) * len(own) else None
            return


def choose_variable(evaluation: Evaluation, classes: set[Any]) -> list[Any] | None:
    """Find the variable near the model's call that holds what the file gives the rows."""
    best, highest = None, AGREES
    for labels in evaluation.nearby():
        if evaluation.task == TAGS or (
            evaluation.task == SINGLE and not classes.issuperset(map(_key, labels))
        ):
            continue
        pairs = [(v, _key(label)) for v, label in zip(evaluation.values, labels) if v is not None]
        both_ways = [metrics.determination(pairs), metrics.determination(p[::-1] for p in pairs)]
        agreement = min(share for share, _ in both_ways)
        agreement += sum(a == b for a, b in zip(labels, evaluation.own or ())) / len(labels) / 100
        if agreement > highest:
            best, highest = labels, agreement
    return best


def _key(label: Any) -> Any:
    return tuple(label) if isinstance(label, list) else label


def by_rows(evaluation: Evaluation, call: events.Scored) -> events.Scored:
    """Turn the flattened flags of several labels back into each row's classes."""
    width = evaluation.classes
    if evaluation.task != MULTI or len(call.labels) != len(evaluation.rows) * width or width < 2:
        return call
    rows = copy.copy(call)
    rows.labels, rows.predictions = (
        [[n for n in range(width) if flags[at + n]] for at in range(0, len(flags), width)]
        for flags in (call.labels, call.predictions)
    )
    return rows


def decoding(evaluation: Evaluation, call: events.Scored) -> dict[Any, Any] | None:
    """Return what a metric calls each predicted class, if it got this evaluation's predictions."""
    predictions = evaluation.predictions or []
    if len(predictions) != len(call.predictions):
        return None
    pairs = {(_key(a), _key(b)) for a, b in zip(predictions, call.predictions)}
    names = dict(pairs)
    is_one_to_one = len(pairs) == len(names) == len(set(names.values()))
    # One number for every row, renamed to another, shows only that the two disagree.
    is_vague = len(pairs) == 1 and all(a != b and b in range(_MOST_CLASSES) for a, b in pairs)
    return names if is_one_to_one and not is_vague else None


def contradicts_file(evaluation: Evaluation, given: list[Any]) -> bool:
    pairs = [(value, _key(each)) for value, each in zip(evaluation.values, given) if value]
    agreement, repeats = metrics.determination(pairs)
    return repeats >= FEWEST_PAIRS and agreement < AGREES


def read_from_metric(evaluation: Evaluation, call: events.Scored, names: dict[Any, Any]) -> None:
    if all(number == name for number, name in names.items()):
        evaluation.labels = call.labels
    else:
        numbers = {name: number for number, name in names.items()}
        # A class that was never predicted needs a number that no prediction has.
        evaluation.labels = [numbers.get(_key(each), ("other", _key(each))) for each in call.labels]
    evaluation.labels_from = "metric"
