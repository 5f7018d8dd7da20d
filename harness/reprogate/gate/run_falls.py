"""Whether a command's score on its own rows has fallen by more than chance explains."""

import math
import statistics
from collections.abc import Sequence

from reprogate.api.falls import LEAST_FALL, LEAST_FALL_ON_A_SAMPLE, Fall, Score
from reprogate.api.stages import Stages
from reprogate.gate.differences import changes, is_like_another_seed, is_repeatable

MOST_RUNS = 3
_LEAST_FALL_BY_SEED = 0.05
_DEVIATIONS = 5  # of three runs' scores, which give only a rough one


def incomparable(then: Stages, now: Stages) -> str | None:
    """Say why two runs' scores show nothing of each other."""
    if then.max_batches != now.max_batches:
        return "the baseline was recorded with another `max_batches`"
    return "the baseline has no score" if then.score is None else None


def fall_of(then: Stages, now: Stages, least: float = LEAST_FALL) -> Fall | None:
    if incomparable(then, now) or then.score is None or now.score is None:
        return None
    order = next((each for each in now.marks if each in then.marks), None)
    old, new = (
        Score(score, each.evaluated, [each.marks[order]] if order else None)
        for score, each in ((then.score, then), (now.score, now))
    )
    variance = None
    if not order:  # nothing is known of what the two sets of rows share
        mean = min(max((old.value + new.value) / 2, 0), 1)
        variance = 1.5 * mean * (1 - mean) * (1 / max(old.rows, 1) + 1 / max(new.rows, 1))
    return Fall(old, new, LEAST_FALL_ON_A_SAMPLE if now.max_batches else least, False, variance)


def worsening(then: Stages, runs: Sequence[Stages], has_same_packages: bool = True) -> str | None:
    """Say how runs of one command are worse than an earlier run. All of them must be."""
    if incomparable(then, runs[0]) or not any(each.trained for each in runs):
        return None
    if all(each.score is None for each in runs):
        return f"it had {then.metric} of {then.score:.3f}, and now no labelled rows are predicted"
    found = changes(then, runs)
    least = _LEAST_FALL_BY_SEED if is_like_another_seed(found) else LEAST_FALL
    falls = [fall for each in runs if (fall := fall_of(then, each, least))]
    if len(falls) < len(runs) or not all(each.is_beyond_chance for each in falls):
        return None
    said = f"{runs[0].metric} fell {falls[0]}"
    if is_repeatable(runs):
        return said
    sizes = [each.size for each in falls]
    spread = statistics.stdev(sizes) * math.sqrt(1 + 1 / len(sizes))
    is_steady = statistics.mean(sizes) > _DEVIATIONS * spread
    is_large = min(sizes) > LEAST_FALL_ON_A_SAMPLE
    has_changed = found or then.code != runs[0].code or not has_same_packages
    if (is_steady or is_large) if has_changed else (is_steady and is_large):
        others = " and ".join(f"{each.now.value:.3f}" for each in falls[1:])
        return f"{said}; run again, it gave {others}"
    return None
