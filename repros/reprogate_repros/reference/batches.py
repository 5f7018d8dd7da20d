"""Padded batches, from ``torch.utils.data``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from reprogate_repros.reference.guards import DataError
from reprogate_repros.reference.rows import IGNORED
from reprogate_repros.reference.tokenizer import PAD

BATCH_SIZE = 32
Example = tuple[Any, Any]  # a row's token ids, and its target


class Batch(NamedTuple):
    ids: torch.Tensor  # int64, rows by the longest row's tokens
    targets: torch.Tensor  # one a row, or one for each position of each row


class _StreamedExamples(IterableDataset[Example]):
    def __init__(self, examples: Sequence[Example], split: bool) -> None:
        self._examples = examples
        self._split = split

    def __iter__(self) -> Iterator[Example]:
        worker = get_worker_info()  # each worker has a copy of the whole stream
        if worker and self._split:
            return iter(self._examples[worker.id :: worker.num_workers])
        return iter(self._examples)


def batches(
    ids: Sequence[Sequence[int]],
    targets: Sequence[Any],
    seed: int | None = None,
    per_token: bool = False,
) -> DataLoader[Example]:
    """Deliver every row once, the last short batch too: shuffled with a seed, else in order."""
    loader = load(list(zip(ids, targets)), guarded=True, seed=seed)
    loader.collate_fn = _pad_tags if per_token else _pad
    return loader


def load(
    examples: Sequence[Example],
    guarded: bool,
    seed: int | None = None,
    stream_workers: int = 0,
    loader: type[DataLoader[Example]] = DataLoader,
) -> DataLoader[Example]:
    """Build a loader, with default collation if unguarded. ``stream_workers`` streams the rows."""
    for number, (ids, _) in enumerate(examples, 1):
        if guarded and ids is None:
            raise DataError(f"row {number} has no token ids")
    dataset: Any = _StreamedExamples(examples, split=guarded) if stream_workers else examples
    return loader(
        dataset,
        batch_size=BATCH_SIZE,
        shuffle=seed is not None,
        generator=torch.Generator().manual_seed(seed or 0),
        collate_fn=_pad if guarded else None,
        num_workers=stream_workers,
    )


def _pad(examples: list[Example]) -> Batch:
    ids = numpy.full((len(examples), max(len(row) for row, _ in examples)), PAD, numpy.int64)
    for padded, (row, _) in zip(ids, examples):
        padded[: len(row)] = row
    return Batch(torch.from_numpy(ids), torch.tensor([target for _, target in examples]))


def _pad_tags(examples: list[Example]) -> Batch:
    ids = _pad([(row, 0) for row, _ in examples]).ids
    padded = [[*tags, *[IGNORED] * (ids.shape[1] - len(tags))] for _, tags in examples]
    return Batch(ids, torch.tensor(padded, dtype=torch.int64).flatten())
