"""The evidence that a target learns: it beats the trivial rule, and by its training rows.

A good score alone is no evidence, since an earlier run's model, or the evaluation file's own
labels, give one too. So the target trains again with wrong labels, and must then do worse.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from reprogate.api.falls import Fall, Score
from reprogate.api.stops import Fail
from reprogate.api.tasks.base import Task
from reprogate.api.trial import Row, Trial

_IGNORES_ROWS = "its output does not depend on its training rows"
_MOST_ROWS = 120


class LearningTest(NamedTuple):
    task: Task
    score: Callable[[Trial], Score]  # trains the target, and scores it
    ignores_eval: bool  # it scores itself, on a part of its training rows

    def beats_trivial_rule(self, trial: Trial, reached: Score) -> bool:
        trivial = self.task.score_of(trial.eval, self.task.trivial(trial.train, trial.eval))
        return Fall(reached, trivial).is_beyond_chance

    def check_memory(self, trial: Trial) -> None:
        """Fail unless it can tell the labels of rows that it has trained on."""
        step = len(trial.train) // _MOST_ROWS or 1
        seen = Trial(trial.train, trial.train[::step])
        reached = self.score(seen)
        if not self.beats_trivial_rule(seen, reached):
            detail = f"{self.task.metric_name} {reached.value:.2f} even on its own training rows"
            raise Fail("the model does not learn", detail)
        self.check_dependence(seen, reached)

    def check_dependence(self, trial: Trial, reached: Score) -> None:
        """Fail unless wrong training labels make its score worse."""
        try:
            again = self.score(Trial(self.task.mislabelled(trial.train), trial.eval))
            depends = Fall(reached, again).is_beyond_chance
            if depends and self.ignores_eval:
                depends = False  # it scored against the new labels, so a new model would do as well
            elif not depends and reached.marks is None:
                again = self.score(Trial(_unlearnable(trial.train, trial.classes), trial.eval))
                depends = Fall(reached, again).is_beyond_chance
        except Fail:
            return  # as a program does that insists on a good score: only the labels changed
        if not depends:
            name = self.task.metric_name
            detail = f"{name} {reached.value:.2f}, and {again.value:.2f} with wrong training labels"
            raise Fail(_IGNORES_ROWS, detail)


def _unlearnable(rows: Sequence[Row], classes: Sequence[str]) -> list[Row]:
    """Pair each text with every label, so that not even memorising it helps."""
    seen: Counter[str | None] = Counter()
    dealt = []
    for row in rows[: max(len(rows) // len(classes), _MOST_ROWS // len(classes), 1)]:
        seen[row.label] += 1
        first = seen[row.label]
        dealt += [Row(row.text, classes[(first + at) % len(classes)]) for at in range(len(classes))]
    return dealt
