"""One ONNX file with its tokenizer: what kind of head it has, and its scores for rows."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy

from reprogate import Unjudged
from reprogate_repros.exported.folder import Folder
from reprogate_repros.exported.graph import read_graph
from reprogate_repros.exported.problems import Unusable
from reprogate_repros.exported.session import IDS, TYPES, Array, Session, make_feed
from reprogate_repros.exported.tokens import Encoded, Tokens

SINGLE, MULTI, SCORE, TAGS = "single-label", "multi-label", "score", "tokens"
ENCODER, OTHER = "encoder", "other"
_BATCH_TOKENS = 1024
_USUAL_LIMIT = 512
_STATES = re.compile(r"hidden|embed|pool|feature")


class Model:
    """Works around each fault that one probe reports, so that the others still judge."""

    def __init__(
        self, name: str, file: Path, folder: Folder, tokens: Tokens, device: str, threads: int
    ) -> None:
        self.name, self.folder, self.tokens, self.device = name, folder, tokens, device
        self.session = Session(file, device, threads)
        self.graph = read_graph(file)
        rows, length = self.session.size
        fails = functools.cache(self.session.failure)
        # Why another number of rows, or of tokens, does not work.
        self.rows_failure = fails(rows + 1, length)
        self.length_failure = fails(rows, length + 1) and fails(rows, length - 1)
        self.single_row_failure = fails(1, length) if rows > 1 else None
        self.feed = self.batch([tokens.filled(length, seed) for seed in range(rows)])
        self.outputs = self.session.call(self.feed)
        self.main = self._main_output()
        self.per_token = self.is_per_token(self.main)
        self.width = self.outputs[self.main].size // (rows * length if self.per_token else rows)
        self.head = self._head()
        self._scored: dict[tuple[tuple[int, ...], ...], list[Array]] = {}

    @property
    def longest(self) -> int:
        """The number of tokens to which a service would cut a text, within what can work."""
        if self.length_failure:
            return self.session.size[1]
        # RoBERTa's first two positions are not for tokens.
        positions = self.folder.number("max_position_embeddings", "n_positions") or _USUAL_LIMIT
        spare = 2 if self.folder.number("pad_token_id") == 1 else 0
        return min([*self.tokens.limits.values(), positions - spare])

    @functools.cached_property
    def is_random(self) -> bool:
        return not same(self.outputs[self.main], self.session.call(self.feed)[self.main])

    def rows_or(self, wanted: int) -> int:
        """Return the one number of rows that works, or ``wanted`` if any does."""
        return self.session.size[0] if self.rows_failure else wanted

    def is_per_token(self, output: str) -> bool:
        rows, length = self.session.size
        shape = self.outputs[output].shape
        spans = output.startswith(("start_", "end_"))
        return spans or (len(shape) == 3 and shape[1] > 1) or shape[:1] == (rows * length,)

    def batch(self, rows: Sequence[Encoded], length: int = 0) -> dict[str, Array]:
        """Pad rows to the longest, or to ``length``. Ids that would be out of range are not."""
        count = self.rows_or(2 if self.single_row_failure else 1)
        length = self.session.size[1] if self.length_failure else length
        length = length or max(len(row.ids) for row in rows)
        rows = [*rows, *[rows[0]] * (count - len(rows))]
        ids, mask, types = (numpy.full((len(rows), length), n) for n in (self.tokens.pad, 0, 0))
        for at, row in enumerate(self.tokens.cut(each, length) for each in rows):
            start = length - len(row.ids) if self.tokens.pads_left else 0
            place = at, slice(start, start + len(row.ids))
            ids[place], mask[place], types[place] = row.ids, 1, row.types
        for values, role in ((ids, IDS), (types, TYPES)):
            values %= self.session.table(role) or 2**31
        return make_feed(ids, mask, types)

    def run(self, feed: dict[str, Array], output: str = "", session: Any = None) -> list[Array]:
        """Return each row's values: one line of them, or a line for each of its own tokens."""
        output = output or self.main
        values, mask = self.session.call(feed, session)[output], feed["mask"].astype(bool)
        if not self.is_per_token(output):
            return list(values.astype(float).reshape(len(mask), 1, -1))
        if values.ndim == 3 and values.shape[1] != mask.shape[1]:
            summary = f"the sequence axis of {output} is fixed at {values.shape[1]}"
            raise Unusable("model-axis-fixed", summary)
        return [row[real] for row, real in zip(values.astype(float).reshape(*mask.shape, -1), mask)]

    def scores(self, rows: Sequence[Encoded]) -> list[Array]:
        """Score rows in batches of like length, as a service would."""
        key = tuple((*row.ids, *row.types) for row in rows)
        if key not in self._scored:
            found: dict[int, Array] = {}
            order = sorted(range(len(rows)), key=lambda at: -len(rows[at].ids))
            while order:
                count = min(16, _BATCH_TOKENS // max(len(rows[order[0]].ids), 1) or 1)
                count = self.rows_or(count)
                chosen, order = order[:count], order[count:]
                found.update(zip(chosen, self.run(self.batch([rows[at] for at in chosen]))))
            self._scored[key] = [found[at] for at in range(len(rows))]
        return self._scored[key]

    def encode(self, texts: Sequence[Any]) -> list[Encoded]:
        return [self.tokens.cut(row, self.longest) for row in self.tokens.encode(texts)]

    def _main_output(self) -> str:
        floats = [
            name
            for name, values in self.outputs.items()
            if isinstance(values, numpy.ndarray) and values.dtype.kind == "f" and values.ndim < 4
        ]
        if not floats:
            raise Unjudged(
                f"{self.name} gives no scores, only {', '.join(self.outputs)}. Export its logits"
            )

        def rank(name: str) -> tuple[bool, bool, bool]:
            is_score = re.search("logit|score|prob", name)
            return name == "loss", not is_score, bool(_STATES.search(name))

        return min(floats, key=rank)

    def _head(self) -> str:
        folder = self.folder
        if self.main.startswith(("start_", "end_")) or self.width == self.session.table(IDS):
            return OTHER
        hidden = folder.number("hidden_size", "dim", "d_model", "n_embd")
        is_states = self.width == hidden or _STATES.search(self.main)
        if is_states and self.width != (len(folder.labels) or 2):
            return ENCODER
        if self.per_token:
            return TAGS
        problem = str(folder.config.get("problem_type"))
        if "multi" in problem:
            return MULTI
        return SCORE if self.width == 1 or problem == "regression" else SINGLE


def same(one: Array, other: Array) -> bool:
    return numpy.array_equal(one, other, equal_nan=True)


def gap(one: Sequence[Array], other: Sequence[Array]) -> float:
    """Return the largest difference between two results for the same rows."""
    return float(numpy.max([numpy.abs(a - b).max(initial=0) for a, b in zip(one, other)]))
