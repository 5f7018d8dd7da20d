"""Findings about sets of labels, scores and tags. Each looks at what the file's answers have."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow
import pyarrow.compute as pc

from reprogate.api.tasks.tokens import OUTSIDE, TAG, split_tag
from reprogate.data.answers import LabelColumns
from reprogate.data.checks.flagged import FlaggedRows
from reprogate.data.lists import marked
from reprogate.text import counted

_FAULTY = {
    "score-not-a-number": "the score is not a finite number",
    "unequal-tags": "the sentence has more or fewer tags than tokens",
    "span-outside-text": "a span is empty, runs backwards or leaves the text",
    "spans-overlap": "two spans overlap, and a token takes one tag",
}
_SCALES = ((0, 1), (-1, 1), (0, 5), (-5, 5), (0, 10), (0, 100))
_FEW = 0.02
_NAMES_SHOWN = 5


def answer_findings(answers: LabelColumns, classes: Mapping[str, int]) -> Iterator[FlaggedRows]:
    yield from (FlaggedRows(id, rows, _FAULTY[id]) for id, rows in answers.faulty.items())
    if answers.scores is not None:
        yield from _outside_scale(answers.scores)
    if answers.tags is not None:
        yield from _illegal_tags(answers.tags)
    if answers.may_be_empty and answers.tokens is None:
        empty = marked(pc.equal(answers.labels, ""))
        if len(empty) <= _FEW * len(answers.labels):
            yield FlaggedRows(
                "empty-label-set", empty, "the row has no class, where nearly all have one"
            )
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
    is_ids = (
        answers.may_be_empty
        and classes
        and all(name.isdecimal() and len(name) < 6 for name in classes)
    )
    if is_ids and not declared and max(map(int, classes)) < 2 * len(classes):
        declared = list(map(str, range(min(1, *map(int, classes)), max(map(int, classes)))))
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
