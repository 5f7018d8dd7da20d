"""Findings about labels. ``labels`` has a null wherever a row has no label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import pyarrow
import pyarrow.compute as pc

from reprogate.data.answers import as_integer, fold_label
from reprogate.data.checks.flagged import FlaggedRows
from reprogate.data.dataset import NULL_LIKE
from reprogate.data.lists import marked
from reprogate.text import counted

RARE = 5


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

    rare = [name for name, count in classes.items() if count < RARE]
    if rare:
        message = (
            f"{counted(len(rare), 'class')} with fewer than {RARE} rows, "
            "which a split may leave out of training"
        )
        yield FlaggedRows("rare-class", rows_of(labels, rare), message)
