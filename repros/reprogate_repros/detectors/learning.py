"""A model that does no better than a rule that needs none."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from reprogate import Detector, Finding, Recording, Skip, events
from reprogate_repros.flow import metrics
from reprogate_repros.flow.evaluations import Evaluation
from reprogate_repros.flow.metrics import MULTI, SCORE
from reprogate_repros.flow.run import ALL_OF_THEM, Run

_FEWEST_ROWS = 30
_BEYOND_CHANCE = 1.64  # standard deviations
_SMALLEST_GAIN = (
    0.03  # in balanced accuracy, for a model that is no better than the commonest class
)


def not_learning(recording: Recording) -> Iterator[Finding]:
    run = recording.derive(Run)
    scored = [each for each in run.latest(run.answered()) if each.scores]
    large = [each for each in scored if len(each.rows) - each.truth_missing >= _FEWEST_ROWS]
    held_out = [each for each in large if each.share_seen < ALL_OF_THEM] or large
    if not held_out:
        raise Skip(f"no {_FEWEST_ROWS} rows with known labels were predicted together")
    # The models of one line are folds, or a search's settings, and any that learns will do.
    families: dict[events.Stack, list[Evaluation]] = {}
    for each in held_out:
        if each.model and not run.models.names.get(each.state, "").startswith("Dummy"):
            families.setdefault(each.model.first.stack, []).append(each)
    failing = [stack for stack, family in families.items() if _has_failed(family)]
    for stack in failing:
        is_main = len(failing) == len(families) or stack == run.trained()[-1].first.stack
        yield recording.finding(
            "not-learning",
            "the model does not learn",
            _no_better(families[stack][-1]),
            stack,
            severity="error" if is_main else "warning",
        )


def _has_failed(family: list[Evaluation]) -> bool:
    """One of several sets of rows may pass by luck, but then not by much."""
    others = [each for each in family[:-1] if not _no_better(each)]
    return bool(_no_better(family[-1])) and all(_distance(e) < 1.5 * _BEYOND_CHANCE for e in others)


def _distance(evaluation: Evaluation) -> float:
    """Say how far its predictions are beyond chance, in standard deviations."""
    pairs = evaluation.pairs()
    if evaluation.task == SCORE:
        return (evaluation.headline() or 0) * math.sqrt(len(pairs) - 1)
    if evaluation.task != MULTI:
        return metrics.above_chance(pairs)
    # By the scores' order, since few may pass the threshold in a model that has learnt much.
    scores = evaluation.joined("scores")
    classes = Counter(each for label, _ in pairs for each in label)
    distances = []
    for each, _ in classes.most_common(20):
        if scores:
            rows = [
                (each in label, row[each])
                for label, row in zip(evaluation.truth or (), scores)
                if label is not None
            ]
            has, given = zip(*rows)
            distances.append(metrics.correlation(has, metrics.ranks(given)) * math.sqrt(len(rows)))
        else:
            distances.append(metrics.above_chance([(each in a, each in b) for a, b in pairs]))
    return sum(distances) / math.sqrt(len(distances) or 1)


def _no_better(evaluation: Evaluation) -> str:
    """Return the evidence that it is no better than the trivial rule, if it is not."""
    pairs, value = evaluation.pairs(), evaluation.headline() or 0.0
    name = metrics.headline(evaluation.task)[0]
    is_chance = _distance(evaluation) < _BEYOND_CHANCE
    evidence = f"{name} is {value:.3f} on {len(evaluation.rows):,} rows"
    if evaluation.task in (SCORE, MULTI):
        return f"{evidence}, which chance would give" if is_chance else ""
    counts = Counter(label for label, _ in pairs)
    if len(counts) < 2:
        return ""
    trivial = max(counts.values()) / len(pairs)
    balanced = evaluation.scores["recall", "macro"][1]
    is_constant = value <= trivial + 0.005 and balanced < 1 / len(counts) + _SMALLEST_GAIN
    return (
        f"{evidence}, and the commonest class alone gives {trivial:.3f}"
        if is_chance or is_constant
        else ""
    )


LEARNING = Detector(
    "learning",
    not_learning,
    order=100,
    stage="score",
    explained_by=["*"],
    whole_run=True,
    needs_training=True,
)
