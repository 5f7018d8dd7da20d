"""Telling a file's task from its label columns. Two plausible tasks are a refusal."""

import functools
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
    if len(options) == 1 or expected in options:
        return expected if expected in options else options[0]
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
    label, table = columns.labels[0], columns.text.table
    if (
        (columns.text.lists is not None and label.lists is not None)
        or label.has_spans
        or label.has_tags
    ):
        return [TOKENS]
    if len(columns.labels) > 1:
        on = [mark for mark, value in MARKS.items() if value]
        cells = (
            pc.utf8_lower(pc.utf8_trim_whitespace(table.columns[e.index])) for e in columns.labels
        )
        totals = functools.reduce(
            pc.add, (pc.is_in(each, pyarrow.array(on)).cast("int32") for each in cells)
        )
        rarely_none = pc.mean(totals).as_py() > 0.95
        return [SINGLE if pc.max(totals).as_py() == 1 and rarely_none else MULTI]
    if label.index in table.lists:
        return [MULTI]
    values = distinct_values(label)
    if label.lists is not None:
        return [MULTI if any(len(parse_list(value) or ()) > 1 for value in values) else SINGLE]
    sets = _as_sets(values)
    if not label.has_fractions:
        is_score = (
            columns.pair and SCORE_WORDS & {*label.words} and label.is_numeric and len(values) > 3
        )
        return [SCORE, SINGLE] if is_score else sets
    is_score = bool(columns.pair or SCORE_WORDS & {*label.words})
    if any("," in value for value in values):  # ids, or decimal commas
        parts = [value.split(",") for value in values if "," in value]
        in_order = all(
            len(p) > 2
            or (p[1].strip().isdigit() and p[0].strip().isdigit() and int(p[0]) < int(p[1]))
            for p in parts
        )
        if any(len(p) > 2 for p in parts) or (in_order and not is_score):
            return [MULTI]
        return [SCORE] if is_score else [SCORE, MULTI]
    few = len(values) <= _FEW_VALUES and len(label.values) >= 3 * len(values)
    return [SCORE, SINGLE] if few and not is_score else [SCORE]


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
    if known >= 0.5 or (
        recurring >= 0.8
        and alone & {name for each in several for name in each}
        and len(several) > 2
    ):
        return [MULTI]
    return [MULTI, SINGLE] if recurring > 0.5 else [SINGLE]
