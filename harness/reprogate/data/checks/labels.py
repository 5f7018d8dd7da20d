"""Findings about labels, sets of labels, scores and tags.

An argument ``labels`` has a null wherever a row has no label.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import pyarrow
import pyarrow.compute as pc

from reprogate.api.tasks.tokens import OUTSIDE, TAG, split_tag
from reprogate.data.answers import LabelColumns, as_integer, fold_label
from reprogate.data.checks.flagged import FlaggedRows
from reprogate.data.dataset import NULL_LIKE
from reprogate.data.lists import marked
from reprogate.text import counted

_RARE = 5
_FAULTY = {
    "score-not-a-number": "the score is not a finite number",
    "unequal-tags": "the sentence has more or fewer tags than tokens",
    "span-outside-text": "a span is empty, runs backwards or leaves the text",
    "spans-overlap": "two spans overlap, and a token takes one tag",
}
_SCALES = ((0, 1), (-1, 1), (0, 5), (-5, 5), (0, 10), (0, 100))
_FEW = 0.02
_NAMES_SHOWN = 5


def count_classes(labels: pyarrow.DictionaryArray) -> dict[str, int]:
    """Count the rows of each class, largest first."""
    counts = pc.value_counts(labels.drop_null())
    pairs = zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


def rows_of(labels: pyarrow.DictionaryArray, classes: Iterable[str]) -> pyarrow.Array:
    chosen = pc.is_in(labels.dictionary, pyarrow.array(list(classes), pyarrow.string()))
    return marked(chosen.take(labels.indices))


def label_findings(
    labels: pyarrow.DictionaryArray, classes: Mapping[str, int]
) -> Iterator[FlaggedRows]:
    null_like = [name for name in classes if name.strip() in NULL_LIKE]
    if null_like:
        names = " and ".join(sorted({name.strip() for name in null_like}))
        message = f"{names} is kept as a class here, but pandas reads it as missing"
        yield FlaggedRows("null-like-label", rows_of(labels, null_like), message)

    numbers = {name: as_integer(name) for name in classes if name not in null_like}
    distinct = len(set(numbers.values()))
    if None not in numbers.values():
        outside = [name for name, number in numbers.items() if number not in range(distinct)]
        if outside:
            message = f"the labels are integers, and these are outside 0 to {distinct - 1}"
            yield FlaggedRows("label-range", rows_of(labels, outside), message)

    spellings = defaultdict(list)
    for name in classes:
        spellings[fold_label(name)].append(name)
    rarer = [name for names in spellings.values() for name in names[1:]]
    if rarer:
        message = (
            "the label differs from a commoner one only in case, spaces, a full stop or encoding"
        )
        yield FlaggedRows("label-spelling", rows_of(labels, rarer), message)

    rare = [name for name, count in classes.items() if count < _RARE]
    if rare:
        message = (
            f"{counted(len(rare), 'class')} with fewer than {_RARE} rows, "
            "which a split may leave out of training"
        )
        yield FlaggedRows("rare-class", rows_of(labels, rare), message)


def answer_findings(answers: LabelColumns, classes: Mapping[str, int]) -> Iterator[FlaggedRows]:
    yield from (FlaggedRows(id, rows, _FAULTY[id]) for id, rows in answers.faulty.items())
    if answers.scores is not None:
        yield from _outside_scale(answers.scores)
    if answers.tags is not None:
        yield from _illegal_tags(answers.tags)
    if answers.may_be_empty and answers.tokens is None:
        empty = marked(pc.equal(answers.labels, ""))
        if len(empty) <= _FEW * len(answers.labels):
            message = "the row has no class, where nearly all have one"
            yield FlaggedRows("empty-label-set", empty, message)
    yield from _unused(answers, classes)


def by_row(found: FlaggedRows, names: pyarrow.Array) -> FlaggedRows:
    """Turn a finding about the items of these lists into one about their rows."""
    return replace(found, rows=pc.unique(pc.list_parent_indices(names).take(found.rows)))


def _outside_scale(scores: pyarrow.Array) -> Iterator[FlaggedRows]:
    """Find the few scores outside the narrowest usual scale that holds all the others."""
    count = len(scores) - scores.null_count
    for low, high in _SCALES:
        rows = marked(pc.or_(pc.less(scores, low), pc.greater(scores, high)))
        if len(rows) <= max(_FEW * count, min(2, count / 5)):
            message = f"the score is outside {low} to {high}, where all the others lie"
            yield FlaggedRows("score-range", rows, message)
            return


def _unused(answers: LabelColumns, classes: Mapping[str, int]) -> Iterator[FlaggedRows]:
    declared = answers.declared
    are_ids = all(name.isdecimal() and len(name) < 6 for name in classes)
    if answers.may_be_empty and classes and are_ids and not declared:
        ids = list(map(int, classes))
        if max(ids) < 2 * len(ids):
            declared = list(map(str, range(min(1, *ids), max(ids))))
    if unused := [name for name in declared if name not in classes]:
        shown = ", ".join(unused[:_NAMES_SHOWN])
        if len(unused) > _NAMES_SHOWN:
            shown += ", ..."
        message = f"{counted(len(unused), 'class')} that no row has: {shown}"
        yield FlaggedRows("unused-label", pyarrow.array([], pyarrow.int64()), message, True)


def _illegal_tags(tags: pyarrow.Array) -> Iterator[FlaggedRows]:
    """Judge each pair of neighbouring tags by the scheme that most of the file follows."""
    coded, parents = pc.list_flatten(tags).dictionary_encode(), pc.list_parent_indices(tags)
    names = [*coded.dictionary.to_pylist(), OUTSIDE]
    places = [split_tag(name) if TAG.fullmatch(name) else (OUTSIDE, "") for name in names]
    if len(coded) < 2 or not any(place in "BS" for place, _ in places):
        return  # only I and O, of which any order is legal
    codes, edge = coded.indices.cast(pyarrow.int64()), len(names) - 1
    inside = pc.equal(parents[1:], parents[:-1])
    before = pyarrow.concat_arrays([pyarrow.array([edge]), pc.if_else(inside, codes[:-1], edge)])
    is_last = pyarrow.concat_arrays([pc.invert(inside), pyarrow.array([True])])
    steps = pc.add(pc.multiply(before, len(names)), codes)
    counts = {
        divmod(s["values"], len(names)): s["counts"] for s in pc.value_counts(steps).to_pylist()
    }

    def continues(step: tuple[int, int]) -> bool:
        (last, last_kind), (_, kind) = places[step[0]], places[step[1]]
        return last in "BI" and last_kind == kind

    opens = Counter[str]()
    for step, count in counts.items():
        if not continues(step):
            opens[places[step[1]][0]] += count
    closes = any(place in "ELSU" for place, _ in places)
    scheme = "IOB2" if opens["B"] >= opens["I"] else "IOB1"
    if closes:
        scheme = "BIOES"

    def is_illegal(step: tuple[int, int]) -> bool:
        last, place = places[step[0]][0], places[step[1]][0]
        if scheme == "IOB1":
            return place == "B" and not continues(step)
        return not continues(step) if place in "IEL" else closes and last in "BI"

    wrong = [a * len(names) + b for a, b in counts if is_illegal((a, b))]
    unclosed = [at for at, (place, _) in enumerate(places) if closes and place in "BI"]
    mask = pc.or_(
        pc.is_in(steps, pyarrow.array(wrong, pyarrow.int64())),
        pc.and_(is_last, pc.is_in(codes, pyarrow.array(unclosed, pyarrow.int64()))),
    )
    message = f"a tag cannot stand there in {scheme}, the scheme of the file's other entities"
    yield FlaggedRows("illegal-tags", pc.unique(parents.filter(mask)), message)
