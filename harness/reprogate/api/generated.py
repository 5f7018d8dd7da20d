"""Generated support messages that any sane classifier learns."""

from __future__ import annotations

import json
import random

from reprogate.api.trial import Row, Trial
from reprogate_fixtures import path

# Changing these rows changes signatures and metrics in users' baselines.
_TRAIN_ROWS = 600
_EVAL_ROWS = 120


def generated_trial() -> Trial:
    """Generate a fixed trial of three balanced classes. Most words reveal their text's class."""
    words = json.loads(path("topics.json").read_text(encoding="utf-8"))
    topics = sorted(words["topics"].items())
    rng = random.Random(0)

    def pick(choices: list[str], count: int) -> list[str]:
        # Only random() is promised to give the same numbers on every Python version.
        return [choices[int(rng.random() * len(choices))] for _ in range(count)]

    rows = []
    for index in range(_TRAIN_ROWS + _EVAL_ROWS):
        label, topical = topics[index % len(topics)]
        text = pick(topical, 5 + index % 2) + pick(words["filler"], 2 + index % 4)
        text.sort(key=lambda _: rng.random())
        rows.append(Row(" ".join(text), label))
    return Trial(rows[:_TRAIN_ROWS], rows[_TRAIN_ROWS:])
