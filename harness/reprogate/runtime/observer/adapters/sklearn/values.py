"""Reading what estimators and metrics are given: lists, arrays, sparse matrices and data frames."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from reprogate.api.digests import Digests
from reprogate.runtime.observer.rows.arrays import feature_rows, positions

_MOST_CLASSES = 10_000  # a larger number may be anything, such as an account's
_DEPTH = 3
_VALUES_DIGESTED = 256


def is_readable(value: Any) -> bool:
    """An iterator would be used up, and any other class is the program's own code."""
    libraries = ("numpy", "scipy", "pandas", "datasets")
    return type(value) in (list, tuple) or type(value).__module__.partition(".")[0] in libraries


def texts_in(rows: Any) -> list[str] | None:
    """Return each row's text, where it has one. A data frame's columns of text are joined."""
    if hasattr(rows, "tocsr") or not len(rows):
        return None
    if hasattr(rows, "columns"):
        columns = [rows.iloc[:, at] for at, n in enumerate(rows.iloc[0]) if isinstance(n, str)]
        return [" ".join(map(str, row)) for row in zip(*columns)] or None
    first = next(iter(rows))
    return [str(each) for each in rows] if isinstance(first, str) else None


def rows_in(rows: Any, digests: Digests) -> list[int] | None:
    """Digest each row of numbers."""
    if not hasattr(rows, "tocsr"):
        try:
            rows = sys.modules["numpy"].asarray(rows)
        except ValueError:  # they are of different lengths
            return None
    is_matrix = len(rows.shape) == 2 and rows.dtype.kind in "biuf"
    return feature_rows(rows, digests) if is_matrix else None


def labels_in(labels: Any, digests: Digests, are_scores: bool = False) -> list[Any] | None:
    """Return each row's label as an event has it."""
    if not is_readable(labels):
        return None
    try:
        array = sys.modules["numpy"].asarray(
            labels.toarray() if hasattr(labels, "tocsr") else labels
        )
    except ValueError:
        return None
    if array.ndim == 2 and array.shape[1] > 1:
        is_hot = array.dtype.kind in "biuf" and not are_scores
        return list(map(positions, array.tolist())) if is_hot else None
    values = array.reshape(-1).tolist()
    if are_scores:
        return [round(float(each), 6) for each in values]
    codes = {each: label_code(each, digests) for each in set(values)}
    return [codes[each] for each in values]


def label_code(label: Any, digests: Digests) -> int:
    is_number = isinstance(label, (int, float)) and abs(label) < _MOST_CLASSES
    return int(label) if is_number and label == int(label) else digests.name(str(label))


def fitted_state(estimator: Any, digests: Digests) -> int:
    """Digest what fitting has left in an estimator. It is the same after pickling."""
    return digests.numbers(
        [digests.name(type(estimator).__name__), *_numbers(estimator, digests, 0)]
    )


def _numbers(value: Any, digests: Digests, depth: int) -> Iterator[float]:
    numpy = sys.modules["numpy"]
    if hasattr(value, "tocsr"):
        value = value.tocsr().data
    if isinstance(value, numpy.ndarray):
        if value.dtype.kind in "biuf":
            flat = value.reshape(-1)
            some = flat[:: len(flat) // _VALUES_DIGESTED + 1]
            yield from numpy.nan_to_num(some.astype(float)).tolist()
    elif type(value).__name__ == "Tree":
        yield from _numbers(value.threshold, digests, depth)
    elif type(value) is dict and value and isinstance(next(iter(value)), str):  # a vocabulary
        if isinstance(next(iter(value.values())), (int, numpy.integer)):
            yield sum(len(word) * int(number) for word, number in value.items())
    elif depth < _DEPTH and type(value) in (list, tuple):
        for each in value[:4]:
            yield from _numbers(each, digests, depth + 1)
    elif depth < _DEPTH and hasattr(type(value), "get_params"):
        for name, each in sorted(vars(value).items()):
            if name.endswith("_") or name in ("_tfidf", "steps", "transformer_list", "_fit_X"):
                yield from _numbers(each, digests, depth + 1)
