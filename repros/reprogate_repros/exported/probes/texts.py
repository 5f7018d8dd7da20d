"""Empty, awkward and very long texts give finite scores."""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from reprogate import Cell, Finding
from reprogate_repros.exported.model import Model
from reprogate_repros.exported.problems import InferenceError, NotJudged, Seen, listed
from reprogate_repros.exported.tokens import AWKWARD, Encoded

_NOT_FINITE = "non-finite-output"
_LONGEST_RUN = 1024  # unless the position table ends below the limit
_LONGEST_TABLE = 8200


def probe_texts(cell: Cell, model: Model) -> Seen:
    plain = model.tokens.filled(min(model.session.size[1], model.longest))
    if not _is_finite(model, [plain]):
        yield Finding(_NOT_FINITE, "it gives NaN or infinity for ordinary text")
        return
    if not _is_finite(model, [plain, model.tokens.filled(max(len(plain.ids) - 3, 1))]):
        yield Finding(_NOT_FINITE, "it gives NaN or infinity for a padded row")
        return
    yield from _awkward(model, plain)
    yield from _long(model)


def _is_finite(model: Model, rows: Sequence[Encoded]) -> bool:
    rows = rows[-model.session.size[0] :] if model.rows_failure else rows
    return all(numpy.isfinite(each).all() for each in model.run(model.batch(rows)))


def _awkward(model: Model, plain: Encoded) -> Seen:
    """Try each text alone. The shortest also go beside another row, where padding fills them."""
    crashes: dict[bool, dict[str, str]] = {True: {}, False: {}}  # by whether there are any tokens
    not_finite = []
    for name, text in AWKWARD.items():
        row = plain
        try:
            (row,) = model.encode([text])
            batches = [[plain, row], [row]] if not text.strip() else [[row]]
            if not all(_is_finite(model, rows) for rows in batches):
                not_finite.append(name)
        except InferenceError as crash:
            crashes[bool(row.ids)][name] = str(crash)
    if not_finite:
        yield Finding(_NOT_FINITE, f"it gives NaN or infinity for some text: {listed(not_finite)}")
    if crashed := crashes[True]:
        fix = "Give the tokenizer an unknown token, and pad a short text to the least that works."
        summary = f"it fails on some text: {listed(list(crashed))}"
        yield Finding("model-crashes", summary, fix, evidence=[next(iter(crashed.values()))])
    if crashed := crashes[False]:  # hardly any model takes no tokens, so the export is not to blame
        summary = f"it fails on text that has no tokens: {listed(list(crashed))}"
        fix = "Refuse such a text before the model, or give it one token."
        error = next(iter(crashed.values()))
        yield Finding("empty-text", summary, fix, evidence=[error], severity="warning")


def _long(model: Model) -> Seen:
    if model.length_failure:
        return
    limits = model.tokens.limits
    where = max(limits, key=limits.__getitem__, default=None)
    table = model.folder.number("max_position_embeddings", "n_positions") or 0
    limit = limits[where] if where else _LONGEST_TABLE
    beyond = table + 1 if table <= limit and table < _LONGEST_TABLE else 0
    length = min(limit, max(beyond, _LONGEST_RUN))
    try:
        if not _is_finite(model, [model.tokens.filled(length)]):
            summary = f"it gives NaN or infinity for a long text of {length} tokens"
            yield Finding(_NOT_FINITE, summary)
        failure = model.device != "cpu" and model.session.failure(len(model.feed["ids"]), length)
    except InferenceError as crash:
        failure = str(crash)
    if not failure:
        if where and length < limit:
            yield NotJudged(f"texts of over {length} tokens")
        return
    most = _most_tokens(model, length, table)
    fix = f"Cut texts to {most} tokens: set model_max_length, and truncation in tokenizer.json."
    if where:
        summary = f"the maximum length in {where} is {limit}, beyond the model's {most} positions"
        yield Finding("sequence-too-long", summary, fix)
    else:
        summary = (
            f"the tokenizer has no maximum length, and a long text fails beyond {most} positions"
        )
        yield Finding("sequence-too-long", summary, fix, severity="warning")


def _most_tokens(model: Model, fails: int, table: int) -> int:
    """Search for the longest row that works. A failing run is quick, so likely ends come first."""
    rows, works = len(model.batch([model.tokens.filled(2)])["ids"]), model.session.size[1]
    likely = [table + 1, table, table - 1, table - 2, 513, 512]
    while fails - works > 1:
        length = next((n for n in likely if works < n < fails), (works + fails) // 2)
        works, fails = (works, length) if model.session.failure(rows, length) else (length, fails)
    return works
