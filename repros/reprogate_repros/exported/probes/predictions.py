"""The predictions are right, agree between the folder's variants, and are kept for a baseline."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Sequence

import numpy

from reprogate import Cell, Finding
from reprogate_repros.exported.model import ENCODER, MULTI, OTHER, Model
from reprogate_repros.exported.probing import load_models
from reprogate_repros.exported.problems import NotJudged, Seen
from reprogate_repros.exported.scoring import Sample, Scoring, decide, judge_difference
from reprogate_repros.exported.session import Array

# By precision: the margin below which a decision is a tie, and how far a score may move, as shares
# of the scores' spread; and the share of rows that may differ.
_SLACK = {"full": (0.002, 0.01, 0), "half": (0.02, 0.05, 0), "quantized": (0.3, 0.5, 0.03)}


def probe_predictions(cell: Cell, model: Model) -> Seen:
    sample, has_labels = Sample(cell, model), model.head not in (ENCODER, OTHER)
    if not sample.rows and has_labels:
        yield NotJudged("accuracy, with no --data")
    models = [each for each in load_models(cell).values() if isinstance(each, Model)]
    main = next((each for each in models if each.graph.precision == "full"), models[0])
    if not (sample.rows or cell.model.in_matrix or model is not main):
        return
    scores = model.scores(sample.encoded)
    if cell.model.in_matrix:
        cell.model.predictions[model.name] = _record(model, sample, scores)
    if len(sample.rows) < len(cell.model.rows):
        total = len(cell.model.rows)
        lacking = total - sample.usable
        yield f"used {len(sample.rows):,} rows; {lacking:,} of {total:,} lack a text or a label"
    if broken := [at for at, each in enumerate(scores) if not numpy.isfinite(each).all()]:
        summary = "it gives NaN or infinity for some texts"
        yield Finding("non-finite-output", summary, evidence=[sample.name(broken)])
        return
    scoring = Scoring(cell, model, sample, scores) if sample.rows and has_labels else None
    if scoring and scoring.metrics:
        yield f"{cell.task.metric_name} {scoring.value:.3f} on {len(sample.rows):,} rows"
        if model is main:
            cell.metrics.update(scoring.metrics)
            cell.keep_marks(sample.rows, scoring.predicted)
    for seen in scoring.judge() if scoring else ():
        # With a source, whether the export is to blame is for that comparison to say.
        if isinstance(seen, Finding) and seen.fault != "classes-swapped" and cell.model.source:
            seen.severity = "warning"
        yield seen
    if model is not main and (model.head, model.width) == (main.head, main.width):
        yield from _against_variant(cell, model, main, sample)
    elif model.graph.precision != "full" and not (cell.model.source or sample.rows):
        yield NotJudged(
            "what the lower precision costs, with no full-precision file, --source or --data"
        )


def _against_variant(cell: Cell, model: Model, main: Model, sample: Sample) -> Seen:
    expected, found = main.scores(sample.encoded), model.scores(sample.encoded)
    same_sizes = [*map(len, expected)] == [*map(len, found)]
    if not (same_sizes and numpy.isfinite(numpy.concatenate(expected)).all()):
        yield NotJudged(f"agreement with {main.name}, which has faults of its own")
        return
    yield judge_difference(cell, model, sample, expected, found, main.name)


def _record(model: Model, sample: Sample, scores: Sequence[Array]) -> dict[str, object]:
    tie, moves, share = _SLACK[model.graph.precision]
    lines = numpy.nan_to_num(numpy.concatenate(scores))
    decided, tolerance = decide(model.head, lines), 0.0
    if decided:
        ends = numpy.cumsum([each.size if model.head == MULTI else len(each) for each in scores])
        least = tie * lines.std(0).mean()
        words = []
        for ids, margins in zip(*(numpy.split(each, ends[:-1]) for each in decided)):
            word = ids[0] if len(ids) == 1 else zlib.crc32(ids.astype("u2").tobytes())
            words.append("?" if (margins < least).any() else str(word))
    else:
        # A vector is kept as its projection on one fixed direction.
        direction = numpy.cos(numpy.arange(model.width) ** 2)
        values = numpy.nan_to_num([each.mean(0) @ direction for each in scores])
        words = [f"{value:.6g}" for value in values]
        tolerance = float(f"{max(moves * values.std(), 1e-4 * numpy.abs(values).max()):.2g}")
    digest = hashlib.sha256(ascii(sample.texts).encode()).hexdigest()[:16]
    return {
        "rows": digest,
        "values": " ".join(words),
        "tolerance": tolerance,
        "allowed": round(share * len(words)),
    }
