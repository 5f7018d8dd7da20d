"""Telling a file's task from its label columns. Two plausible tasks are a refusal."""

import re
from collections import Counter
from pathlib import Path

import pyarrow
import pyarrow.compute as pc

from reprogate.data.guess.columns import SCORE_WORDS, Columns
from reprogate.data.guess.profiles import MARKS, Profile
from reprogate.data.lists import parse_list
from reprogate.errors import UsageError

SINGLE, MULTI, SCORE, TOKENS = "single-label", "multi-label", "score", "tokens"
_FEW_VALUES = 11  # as many as half stars from 0 to 5
_MOST_DISTINCT = 50_000


def detect_task(columns: Columns, path: Path, expected: str | None) -> str:
    """``expected`` is the task of the program that will get the rows, which settles a doubt."""
    options = _plausible(columns)
    if expected in options:
        return expected
    if len(options) == 1:
        return options[0]
    raise UsageError(
        f"the labels in column {columns.labels[0].shown} of {path} could be read in two ways. "
        f"Give {' or '.join(f'--task {each}' for each in options)}."
    )


def distinct_values(label: Profile) -> list[str]:
    values = pc.unique(label.table.columns[label.index]).drop_null()
    return [value for value in values[:_MOST_DISTINCT].to_pylist() if value.strip()]


def split_names(cell: str, separator: str) -> list[str]:
    return [name.strip() for name in cell.split(separator.strip() or None) if name.strip()]


def find_separator(values: list[str]) -> str:
    """Return the mark that most of these sets have between their names."""
    counts = {mark: sum(mark in value.strip() for value in values) for mark in ",;|"}
    return max(counts, key=lambda mark: counts[mark]) if any(counts.values()) else " "


def _plausible(columns: Columns) -> list[str]:
    label = columns.labels[0]
    both_are_lists = columns.text.lists is not None and label.lists is not None
    if both_are_lists or label.has_spans or label.has_tags:
        return [TOKENS]
    if len(columns.labels) > 1:
        return [SINGLE if _one_is_set(columns.labels) else MULTI]
    if label.index in label.table.lists:
        return [MULTI]
    values = distinct_values(label)
    if label.lists is not None:
        return [MULTI if any(len(parse_list(value) or ()) > 1 for value in values) else SINGLE]
    has_score_name = bool(SCORE_WORDS & {*label.words})
    if not label.has_fractions:
        is_score = columns.pair and has_score_name and label.is_numeric and len(values) > 3
        return [SCORE, SINGLE] if is_score else _as_sets(values)
    is_score = columns.pair is not None or has_score_name
    if with_commas := [value.split(",") for value in values if "," in value]:
        return _as_ids_or_decimals(with_commas, is_score)
    few = len(values) <= _FEW_VALUES and len(label.values) >= 3 * len(values)
    return [SCORE, SINGLE] if few and not is_score else [SCORE]


def _one_is_set(labels: list[Profile]) -> bool:
    """Say whether nearly every row has one of these columns set, and none has two."""
    on = pyarrow.array([mark for mark, value in MARKS.items() if value])
    totals = 0
    for label in labels:
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(label.table.columns[label.index]))
        totals = pc.add(totals, pc.is_in(cells, on).cast("int32"))
    return bool(pc.max(totals).as_py() == 1 and pc.mean(totals).as_py() > 0.95)


def _as_ids_or_decimals(values: list[list[str]], is_score: bool) -> list[str]:
    """Tell sets of ids, which are in order, from numbers with a decimal comma."""
    if any(len(parts) > 2 for parts in values):
        return [MULTI]
    if is_score:
        return [SCORE]
    for first, second in values:
        are_ids = first.strip().isdecimal() and second.strip().isdecimal()
        if not are_ids or int(first) >= int(second):
            return [SCORE, MULTI]
    return [MULTI]


def _as_sets(values: list[str]) -> list[str]:
    """Tell sets of names from names that have a comma or a space in them: a set's names recur."""
    separator = find_separator(values)
    sets = [split_names(value, separator) for value in values]
    several = [each for each in sets if len(each) > 1]
    alone = {each[0] for each in sets if len(each) == 1}
    if not several:
        return [SINGLE]
    known = sum(alone.issuperset(each) for each in several) / len(several)
    if all(re.fullmatch(r"\d+", name) for each in sets for name in each):
        return [MULTI]
    if separator == " ":
        return [MULTI] if known >= 0.9 and len(several) > 2 else [SINGLE]
    counts = Counter(name for each in sets for name in set(each))
    recurring = sum(counts[name] > 1 for each in several for name in each) / sum(map(len, several))
    some_stand_alone = any(alone.intersection(each) for each in several)
    if known >= 0.5 or (recurring >= 0.8 and some_stand_alone and len(several) > 2):
        return [MULTI]
    return [MULTI, SINGLE] if recurring > 0.5 else [SINGLE]
