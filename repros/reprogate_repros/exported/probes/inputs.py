"""A row's scores depend on its own words, and on nothing else."""

from __future__ import annotations

import numpy

from reprogate import Cell, Finding
from reprogate_repros.exported.model import ENCODER, Model, gap, same
from reprogate_repros.exported.problems import NotJudged, Seen
from reprogate_repros.exported.session import IDS, MASK, TYPES, Array

_ROLES = {IDS: "token ids", MASK: "attention mask", TYPES: "token types"}
_PASS_MASK = (
    "Pass attention_mask to the model by keyword, and export with an example that has padding."
)
_SHORT, _PADDED, _LONG = 6, 24, 48
# What rounding may change, as a share of the largest output.
_ROUNDING = {"full": 2e-5, "half": 5e-3, "quantized": 1e-3}
_DROPOUT = "dropout-in-evaluation"
_EVAL = "Call model.eval(), export without training=TRAINING, and give F.dropout its `training`."
_BATCH_ROUNDING = {"full": 1e-4, "half": 1e-2}


def probe_inputs(cell: Cell, model: Model) -> Seen:
    """Each input does what its name says: the words count, and padding does not."""
    session = model.session
    if session.roles != session.named:
        moved = [
            (name, role) for name, role in session.roles.items() if role != session.named[name]
        ]
        uses = ", and ".join(f"{name} is used as the {_ROLES[role]}" for name, role in moved)
        yield Finding("model-inputs-swapped", f"its input names are swapped: {uses}")
    if model.is_random:
        yield NotJudged("the mask, since the outputs vary from run to run")
        return
    frozen = list(_unread_words(model))
    yield from frozen
    if frozen:
        return
    shapes = {name: getattr(each, "shape", ()) for name, each in model.outputs.items()}
    vectors = [name for name, shape in shapes.items() if len(shape) == 2 and name != model.main]
    for output in [model.main, *vectors] if model.head == ENCODER else [model.main]:
        yield from _padding(model, output)


def _unread_words(model: Model) -> Seen:
    """Change some words alone. A difference of exactly zero means that they are not read."""
    length = min(model.longest, model.session.size[1] if model.length_failure else _LONG)
    count = model.session.size[0]
    one, other = (
        model.batch([model.tokens.filled(length, seed + at) for at in range(count)])
        for seed in (0, count)
    )
    before = model.run(one)

    def reads_from(start: int) -> bool:
        ids = numpy.concatenate([one[IDS][:, :start], other[IDS][:, start:]], 1)
        return bool(gap(before, model.run({**one, IDS: ids})))

    if not reads_from(length // 2):
        if not reads_from(0):
            yield Finding("constant-output", "it gives every text the same output")
        else:
            read = next(at for at in range(1, length) if not reads_from(at))
            yield Finding("frozen-by-tracing", f"it reads only the first {read} tokens of a text")


def _padding(model: Model, output: str) -> Seen:
    tokens, run = model.tokens, model.run
    length = model.session.size[1] if model.length_failure else min(_PADDED, model.longest)
    count = model.rows_or(3)
    rows = [tokens.filled(min(_SHORT, length - 1), seed) for seed in range(count)]
    padded = model.batch(rows, length)
    has_mask = MASK in model.session.roles.values()
    if model.length_failure or model.session.failure(len(padded[IDS]), _SHORT):
        # With no shorter batch to compare with, other words go under the mask.
        words = model.batch([tokens.filled(length, 9)] * count)[IDS]
        bare = {**padded, IDS: numpy.where(padded[MASK], padded[IDS], words)}
        if not has_mask:
            yield NotJudged("padding, since there is no mask and only one length")
            return
    else:
        bare = model.batch(rows)
    expected, found = run(bare, output), run(padded, output)
    scale = max(float(numpy.abs(each).max()) for each in expected)
    leak, noise = gap(expected, found), _ROUNDING[model.graph.precision] * scale
    if not leak > _ROUNDING["full"] * scale:
        return
    holed = bare[MASK].copy()
    holed[:, -3 if tokens.pads_left else 2] = 0
    whole, with_hole = (model.session.call({**bare, MASK: m})[output] for m in (bare[MASK], holed))
    ignored = has_mask and same(whole, with_hole)
    if model.graph.precision == "quantized":
        noise = max(noise, _quantization_noise(model, output, bare, padded))
    if not ignored and leak <= noise:
        return
    fault, fix = "padding-not-masked", _PASS_MASK
    if ignored:
        summary = "the attention mask is ignored, or was frozen by tracing"
    elif not has_mask:
        summary = "the attention mask was dropped: no input takes it"
    elif 0 < (model.session.table(MASK) or 0) < _SHORT:
        fault, summary = "model-inputs-swapped", "its attention mask is used as the token types"
    elif tokens.pads_left:
        summary = "padding on the left changes the result, despite the mask"
        fix = "Pad on the right, or export with position_ids, and count them from the mask."
    else:
        summary, fix = "padding changes the result, despite the attention mask", ""
    yield Finding(fault, summary, fix, evidence=[f"padding moves {output} by {leak:.2g}"])


def _quantization_noise(
    model: Model, output: str, bare: dict[str, Array], padded: dict[str, Array]
) -> float:
    """Estimate what padding may change. Dynamic int8 takes its ranges from the whole batch."""
    expected, length = model.run(bare, output), bare[IDS].shape[1]
    others = model.batch([model.tokens.filled(length, 5 + at) for at in range(len(expected))])
    moves = []
    for kept in range(len(expected)):
        row = (numpy.arange(len(expected)) == kept)[:, None]
        mixed = {role: numpy.where(row, bare[role], others[role]) for role in (IDS, MASK, TYPES)}
        moves.append(gap([expected[kept]], [model.run({**bare, **mixed}, output)[kept]]))
    opened = model.run({**padded, MASK: numpy.ones_like(padded[MASK])}, output)
    whole_effect = 0 if model.is_per_token(output) else gap(expected, opened)
    is_real = whole_effect != gap(expected, model.run(padded, output))
    return max(5 * max(moves), 0.5 * whole_effect * is_real)


def probe_stability(cell: Cell, model: Model) -> Seen:
    """A row gets the same scores each time, whichever rows share its batch."""
    has_dropout = any("Dropout" in name for name in model.graph.operators)
    if model.is_random:
        if has_dropout:
            summary = "dropout was left in: the same input gives other outputs"
            yield Finding(_DROPOUT, summary, _EVAL)
        else:
            random = [n for n in sorted(model.graph.operators) if "Random" in n or n == "Bernoulli"]
            summary = "the same input gives other outputs each time"
            yield Finding("unstable-predictions", summary, _EVAL, evidence=[", ".join(random)])
        return
    if has_dropout:
        plain = model.session.open(model.device, optimised=False)
        if moved := gap(*(model.run(model.feed, session=plain) for _ in range(2))):
            detail = f"outputs vary by {moved:.2g} wherever the optimiser does not remove it"
            yield Finding(_DROPOUT, "dropout was left in", _EVAL, evidence=[detail])
    yield from _other_rows(model)


def _other_rows(model: Model) -> Seen:
    rows, length = model.rows_or(3), model.session.size[1]
    if rows == 1:
        return
    if model.graph.precision == "quantized":
        yield NotJudged("whether a batch's rows affect each other, as in dynamic int8 they do")
        return
    first = model.tokens.filled(length)
    batches = (
        [first, *(model.tokens.filled(length, seed + at) for at in range(rows - 1))]
        for seed in (1, 50)
    )
    one, other = (model.run(model.batch(each))[:1] for each in batches)
    if gap(one, other) > _BATCH_ROUNDING[model.graph.precision] * numpy.abs(one[0]).max():
        fix = "Look for a softmax or mean over axis 0, batch norm in training, or batch_first."
        summary = "a row's scores depend on the other rows of its batch"
        yield Finding("unstable-predictions", summary, fix, evidence=[f"by {gap(one, other):.2g}"])
