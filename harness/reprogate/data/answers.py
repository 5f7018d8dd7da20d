"""A table's label columns: telling which task they are for, and reading them for it."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow
import pyarrow.compute as pc

from reprogate.api.tasks.base import JOIN
from reprogate.api.tasks.tokens import OUTSIDE
from reprogate.data.guess.columns import SCORE_WORDS, Columns
from reprogate.data.guess.profiles import MARKS, Profile, read_mark, read_score
from reprogate.data.lists import Column, Span, as_span, flat, marked, parse_list, to_lists
from reprogate.data.table import strings
from reprogate.errors import UsageError

SINGLE, MULTI, SCORE, TOKENS = "single-label", "multi-label", "score", "tokens"
_FEW_VALUES = 11  # as many as half stars from 0 to 5
_MOST_DISTINCT = 50_000
MISSING_LABELS = ("", "NaN", "nan")
_WORD = re.compile(r"\w+|[^\w\s]")
_INTEGER = re.compile(r"\s*([-+]?\d{1,20})(?:\.0*)?\s*")
_NAMES = pyarrow.list_(pyarrow.string())


@dataclass
class LabelColumns:
    """A file's answers. ``labels`` writes each as a ``Row`` does, with null for none."""

    labels: Column
    names: pyarrow.Array | None = None  # each row's classes or tags, where it may have several
    scores: pyarrow.Array | None = None
    tags: pyarrow.Array | None = None  # those that the file itself writes for its tokens
    tokens: Column | None = None  # the text as the labels count it: tokens, with spaces between
    may_be_empty: bool = False
    declared: Sequence[str] = ()  # the classes that the file says it has
    faulty: dict[str, pyarrow.Array] = field(default_factory=dict)  # rows, by the finding's id


def detect_task(columns: Columns, path: Path, expected: str | None) -> str:
    """Refuse two plausible tasks, unless one is ``expected`` by the program that gets the rows."""
    options = _plausible(columns)
    if expected in options:
        return expected
    if len(options) == 1:
        return options[0]
    raise UsageError(
        f"the labels in column {columns.labels[0].shown} of {path} could be read in two ways. "
        f"Give {' or '.join(f'--task {each}' for each in options)}."
    )


def _distinct_values(label: Profile) -> list[str]:
    values = pc.unique(label.column).drop_null()
    return [value for value in values[:_MOST_DISTINCT].to_pylist() if value.strip()]


def _split_names(cell: str, separator: str) -> list[str]:
    return [name.strip() for name in cell.split(separator.strip() or None) if name.strip()]


def _find_separator(values: list[str]) -> str:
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
    values = _distinct_values(label)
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
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(label.column))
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
    separator = _find_separator(values)
    sets = [_split_names(value, separator) for value in values]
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


def read_answers(task: str, columns: Columns) -> LabelColumns:
    readers = {SINGLE: _single, MULTI: _multi, SCORE: _score, TOKENS: _tokens}
    return readers[task](columns)


def as_integer(name: str) -> int | None:
    found = _INTEGER.fullmatch(name)
    return int(found[1]) if found else None


def fold_label(name: str) -> str | int:
    """Return what labels share that differ only in case, spaces, a full stop or encoding."""
    number = as_integer(name)
    if number is not None:
        return number
    visible = re.sub("[\u200b-\u200d\ufeff]", "", unicodedata.normalize("NFKC", name))
    return " ".join(visible.casefold().split()).rstrip(".")


def _single(columns: Columns) -> LabelColumns:
    label = columns.labels[0]
    is_written_list = label.lists is not None and label.index not in label.table.lists
    if len(columns.labels) > 1 or is_written_list:
        sets = _multi(columns)
        listed = pc.replace_substring(sets.labels, JOIN, ",")
        named = pc.if_else(pc.equal(sets.labels, ""), None, listed)
        return LabelColumns(flat(named), declared=sets.declared)
    labels = label.column
    if columns.pair:  # as in SNLI, where its labellers did not agree
        labels = pc.if_else(pc.equal(labels, "-"), None, labels)
    return LabelColumns(labels, declared=label.table.declared.get(label.index, ()))


def _multi(columns: Columns) -> LabelColumns:
    label, declared = columns.labels[0], list[str]()
    if len(columns.labels) > 1:
        declared = [
            re.sub(r"^(?:cats|labels?)\.", "", e.name) or str(e.index) for e in columns.labels
        ]
        joined = _one_hot(columns.labels, declared)
        names = to_lists(joined, lambda cell: sorted(filter(None, cell.split(JOIN))))
    elif label.index in label.table.lists:
        joined = pc.binary_join(label.table.lists[label.index], JOIN)
        names = to_lists(joined, lambda cell: sorted({*filter(None, cell.split(JOIN))}))
    else:
        names = to_lists(label.column, _set_reader(label))
    return LabelColumns(pc.binary_join(names, JOIN), names, may_be_empty=True, declared=declared)


def _one_hot(labels: Sequence[Profile], names: Sequence[str]) -> Column:
    """Join the names of each row's columns that are set. A cell with no mark makes it null."""

    def part(label: Profile, name: str) -> pyarrow.Array:
        coded = flat(label.column).dictionary_encode()
        named = [_name_if_set(name, read_mark(cell)) for cell in coded.dictionary.to_pylist()]
        values = flat(strings(named)).take(coded.indices)
        # spaCy's cats may leave out the classes that a row does not have.
        return pc.if_else(pc.is_null(coded), "", values) if "." in label.name else values

    return pc.binary_join_element_wise(*map(part, labels, names), JOIN)


def _name_if_set(name: str, mark: float | None) -> str | None:
    if mark is None or not 0 <= mark <= 1:
        return None
    return name if mark >= 0.5 else ""


def _set_reader(label: Profile) -> Callable[[str], list[str] | None]:
    values = _distinct_values(label)
    separator = _find_separator(values)
    lists = [each for each in map(parse_list, values) if each] if label.lists is not None else []
    width = len(lists[0]) if lists else 0
    is_vector = width > 2 and all(
        len(e) == width and all(str(v).lower() in MARKS for v in e) for e in lists
    )

    def read(cell: str) -> list[str] | None:
        if cell.strip() in MISSING_LABELS[1:]:
            return None
        items = parse_list(cell) if label.lists is not None else None
        if is_vector and items:
            marks = [MARKS.get(str(value).lower()) for value in items]
            return sorted(str(at) for at, mark in enumerate(marks) if mark)
        return sorted({*map(str, _split_names(cell, separator) if items is None else items)})

    return read


def _score(columns: Columns) -> LabelColumns:
    coded = flat(columns.labels[0].column).dictionary_encode()
    labels, numbers, wrong = [], [], []
    for cell in coded.dictionary.to_pylist():
        number = read_score(cell)
        numbers.append(number)
        labels.append(cell if number is None else cell.replace(",", "."))
        wrong.append(number is None and cell.strip() not in MISSING_LABELS)
    wrong_rows = marked(pyarrow.array(wrong, pyarrow.bool_()).take(coded.indices))
    return LabelColumns(
        flat(strings(labels)).take(coded.indices),
        scores=pyarrow.array(numbers, pyarrow.float64()).take(coded.indices),
        faulty={"score-not-a-number": wrong_rows},
    )


def _tokens(columns: Columns) -> LabelColumns:
    if columns.labels[0].has_spans:
        return _spans(columns)
    words, tags = (_lists(each) for each in (columns.text, columns.labels[0]))
    values = pc.list_flatten(tags)
    unequal = pc.not_equal(pc.list_value_length(words), pc.list_value_length(tags))
    blank = pc.list_parent_indices(tags).filter(pc.equal(pc.binary_length(values), 0))
    rows = pc.unique(pyarrow.concat_arrays([marked(unequal), blank])).sort()
    joined = [_spaced(each) for each in (words, tags)]
    return LabelColumns(joined[1], tags, tags=tags, tokens=joined[0], faulty={"unequal-tags": rows})


def _lists(profile: Profile) -> pyarrow.Array:
    if (known := profile.table.lists.get(profile.index)) is not None:
        return known
    return to_lists(profile.column, str.split if profile.lists is None else parse_list)


def _spaced(lists: pyarrow.Array) -> pyarrow.Array:
    """Join each list with spaces. A blank item, or a space in one, becomes ``_``."""
    joined = pc.binary_join(lists, JOIN)
    odd = rf"[\s\p{{Z}}\x{{85}}\x0b\x1c-\x1e]|^{JOIN}|{JOIN}$|{JOIN}{JOIN}"
    if pc.any(pc.match_substring_regex(joined, odd)).as_py():
        values = pc.replace_substring_regex(lists.values, r"[\s\p{Z}\x{85}\x0b\x1c-\x1f]|^$", "_")
        lists = pyarrow.ListArray.from_arrays(lists.offsets, values, mask=pc.is_null(lists))
    return pc.binary_join(lists, " ")


def _spans(columns: Columns) -> LabelColumns:
    """Read character spans. Their tokens are words and marks, cut also wherever a span is."""
    names: list[list[str] | None] = []
    rows: list[tuple[str | None, str | None]] = []
    faulty: dict[str, list[int]] = {"span-outside-text": [], "spans-overlap": []}
    cells = zip(columns.text.column.to_pylist(), columns.labels[0].column.to_pylist(), strict=True)
    for row, (text, cell) in enumerate(cells):
        found = [as_span(item) for item in parse_list(cell) or ()]
        spans = sorted({span for span in found if span})
        if None in found or any(not 0 <= s.start < s.end <= len(text or "") for s in spans):
            faulty["span-outside-text"].append(row)
        elif any(one.end > other.start for one, other in itertools.pairwise(spans)):
            faulty["spans-overlap"].append(row)
        names.append([span.label for span in spans])
        rows.append(_tagged(text, spans) if text else (text, OUTSIDE))
    return LabelColumns(
        strings([label for _, label in rows]),
        pyarrow.array(names, _NAMES),
        tokens=strings([text for text, _ in rows]),
        may_be_empty=True,
        faulty={id: pyarrow.array(each, pyarrow.int64()) for id, each in faulty.items()},
    )


def _tagged(text: str, spans: Sequence[Span]) -> tuple[str, str]:
    words, tags, done = list[str](), list[str](), 0
    for start, end, label in [*spans, Span(len(text), len(text), "")]:
        before = _WORD.findall(text[done:start])
        inside = _WORD.findall(text[max(start, done) : end])
        kind = re.sub(r"\s", "_", label)
        words += before + inside
        tags += [OUTSIDE] * len(before)
        tags += [f"{'I' if at else 'B'}-{kind}" for at in range(len(inside))]
        done = max(done, end)
    return " ".join(words), " ".join(tags)
