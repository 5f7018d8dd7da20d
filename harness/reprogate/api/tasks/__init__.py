"""The tasks. Each declares how its rows are generated, poisoned, written and judged."""

from __future__ import annotations

from reprogate.api.tasks.base import Task
from reprogate.api.tasks.multi_label import MultiLabel
from reprogate.api.tasks.score import Regression
from reprogate.api.tasks.single_label import SingleLabel
from reprogate.api.tasks.tokens import TokenTags

TASKS: dict[str, type[Task]] = {
    each.name: each for each in (SingleLabel, MultiLabel, Regression, TokenTags)
}
PLAIN = SingleLabel()


def make_task(name: str, pairs: bool = False) -> Task:
    return TASKS[name](pairs)
