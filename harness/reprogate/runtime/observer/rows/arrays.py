"""Telling one row from another, in a batch of token ids or of features."""

from __future__ import annotations

import itertools
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from reprogate.api.digests import Digests

_NARROW = 32  # with fewer features, their signs would not tell rows apart
_CELLS_AT_ONCE = 1 << 20

Ids = list[list[int]]


class SeenDigests:
    """A set of digests that takes 6 bytes for each, where Python's own takes 60."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = {}

    def add(self, digest: int) -> bool:
        """Return whether it is new."""
        packed = (digest & (1 << 48) - 1).to_bytes(6, "big")
        bucket = self._buckets.get(digest & 0x3FFF)
        if bucket is None:
            self._buckets[digest & 0x3FFF] = bytearray(packed)
        elif packed in bucket:
            return False
        else:
            bucket += packed
        return True


class Filler:
    """Finds the id with which one model's batches are padded."""

    def __init__(self) -> None:
        self._known: int | None = None

    def of(self, ids: Ids, mask: Ids | None, declared: int | None) -> int | None:
        """Go by the mask, then by what repeats at the rows' ends, then by the embedding."""
        ends = {row[-1] for row in ids if row} | {row[0] for row in ids if row}
        if self._known in ends:
            return self._known
        for row, flags in zip(ids, mask or ()):
            if 0 in flags and 1 in flags:
                self._known = row[flags.index(0) if 1 in (flags[0], flags[-1]) else 0]
                break
        runs: Counter[int] = Counter()
        for row in ids:
            for end in (row, row[::-1]):
                if len(end) > 2 and end[0] == end[1]:
                    runs[end[0]] += len(list(itertools.takewhile(end[0].__eq__, end)))
        filler, count = runs.most_common(1)[0] if runs else (None, 0)
        if count > (len(ids) if self._known is not None else 3):  # a mask may be inverted, too
            self._known = filler
        if self._known is None and mask is None:
            return 0 if declared is None else declared
        return self._known


def real_part(row: list[int], filler: int | None) -> slice:
    """Find a row's tokens, between its padding."""
    start, end = 0, len(row)
    if row and row[-1] == filler:
        first = row.index(filler)
        if row.count(filler) == end - first:
            return slice(0, first)
        while end and row[end - 1] == filler:
            end -= 1
    while start < end and row[start] == filler:
        start += 1
    return slice(start, end)


def feature_rows(features: Any, digests: Digests) -> list[int]:
    """Digest each row of a NumPy or a sparse matrix by where it is positive.

    That survives weighting, normalizing and a change of type, so a row stays the same from a
    vectorizer or an encoder to the model. Embeddings of one class may all have the same signs, so
    the proportions of their first values count too.
    """
    numpy = sys.modules["numpy"]
    count, width = features.shape
    if hasattr(features, "tocsr"):
        features = features.tocsr()
        step = max(count * _CELLS_AT_ONCE // max(features.nnz, 1), 1)
    else:
        step = max(_CELLS_AT_ONCE // max(width, 1), 1)
    rows: list[int] = []
    for start in range(0, count, step):
        part = features[start : start + step]
        if width < _NARROW or (not hasattr(part, "tocsr") and (part > 0).all()):
            dense = part.toarray() if hasattr(part, "tocsr") else part
            finite = numpy.nan_to_num(dense[:, : 2 * _NARROW].astype("float32"))
            rows += map(digests.numbers, finite.tolist())
            continue
        if hasattr(part, "tocsr"):
            marks = _scattered(part.indices) * (part.data > 0)
            sums = numpy.diff(numpy.append(numpy.uint64(0), marks.cumsum())[part.indptr])
        else:
            sums = (part > 0) @ _scattered(numpy.arange(width))
        rows += [digests.numbers((each, *more)) for each, more in zip(sums.tolist(), _starts(part))]
    return rows


def _starts(part: Any) -> list[list[float]]:
    """Return the first values of each row that has negative ones, as shares of its largest."""
    if hasattr(part, "tocsr") or not (part < 0).any():
        return [[]] * part.shape[0]
    numpy = sys.modules["numpy"]
    with numpy.errstate(all="ignore"):
        shares = numpy.nan_to_num(part[:, :4] / abs(part).max(1, keepdims=True)).astype(float)
    starts: list[list[float]] = shares.round(3).tolist()
    return [each if has else [] for each, has in zip(starts, (part < 0).any(1))]


def _scattered(columns: Any) -> Any:
    """Give each column a number such that no two sets of columns have the same sum."""
    uint = sys.modules["numpy"].uint64
    mixed = (columns.astype(uint) + uint(1)) * uint(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> uint(31))) * uint(0xBF58476D1CE4E5B9)
    return mixed ^ (mixed >> uint(29))


def positions(flags: Sequence[float]) -> list[int]:
    """Turn a row of a multi-hot matrix into the numbers of its classes."""
    return [at for at, flag in enumerate(flags) if flag > 0.5]
