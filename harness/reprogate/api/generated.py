"""Generated support messages that any sane classifier learns."""

from __future__ import annotations

import json
import random
from collections.abc import Sequence

from reprogate.api.trial import Row, Trial
from reprogate_fixtures import path

# Changing these rows changes signatures and metrics in users' baselines.
_TRAIN_ROWS = 600
_EVAL_ROWS = 120
_CLASSES_THEY_SERVE = 15  # more classes get more rows
_SYLLABLES = ("ba", "de", "fi", "go", "ku", "la", "me", "ni", "po", "su")


def generated_trial(labels: Sequence[str] = (), seed: int = 0) -> Trial:
    """Generate a fixed trial of balanced classes. Most words reveal their text's class.

    Without ``labels`` there are three classes, named after their topics.
    """
    words = json.loads(path("topics.json").read_text(encoding="utf-8"))
    labels = labels or sorted(words["topics"])
    topics = [topic for _, topic in sorted(words["topics"].items())] + words["more_topics"]
    topics += [_invented_topic(number) for number in range(len(topics), len(labels))]
    scale = -(-len(labels) // _CLASSES_THEY_SERVE)
    rng = random.Random(seed)

    def pick(choices: list[str], count: int) -> list[str]:
        # Only random() is promised to give the same numbers on every Python version.
        return [choices[int(rng.random() * len(choices))] for _ in range(count)]

    rows = []
    for index in range((_TRAIN_ROWS + _EVAL_ROWS) * scale):
        at = index % len(labels)
        text = pick(topics[at], 5 + index % 2) + pick(words["filler"], 2 + index % 4)
        text.sort(key=lambda _: rng.random())
        rows.append(Row(" ".join(text), labels[at]))
    return Trial(rows[: _TRAIN_ROWS * scale], rows[_TRAIN_ROWS * scale :])


def _invented_topic(number: int) -> list[str]:
    """Make eight words of letters alone, since programs often strip digits."""
    stem = "".join(_SYLLABLES[int(digit)] for digit in f"{number:03}")
    return [stem + ending for ending in _SYLLABLES[:8]]
