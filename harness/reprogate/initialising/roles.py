"""Settling which file a command trains on, by what it does and not only by names and sizes."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from reprogate.api.stops import Fail
from reprogate.initialising.inputs import Inputs, find_inputs, is_labelled
from reprogate.initialising.observation import Observation, Runs
from reprogate.initialising.outputs import find_accuracy
from reprogate.worker.leftovers import Files, find_leftovers
from reprogate.worker.targets.outputs import read_accuracy

_CLEAR_DIFFERENCE = 0.05


def without_leftovers(seen: Observation, runs: Runs, tell: Callable[[str], None]) -> Observation:
    """Run it again if an earlier run's checkpoint or cache may have kept it from its rows."""
    readings = find_inputs(seen)
    data = [file.path for each in readings[:1] for file in (*each.roles.values(), *each.others)]
    unread = [path for path in seen.named.values() if path not in seen.read and is_labelled(path)]
    suspects = [each for each in seen.files.others if each not in map(Path.resolve, data)]
    if not suspects or (len(data) > 1 and not unread):
        return seen

    def run(hidden: Sequence[Path]) -> Files:
        runs.hidden = hidden
        tried.append(runs.observe())
        return tried[-1].files

    tell("running it again, to see whether it needs the other files that it read")
    tried: list[Observation] = []
    runs.hidden = find_leftovers(suspects, [*data, *seen.files.code], run)
    return tried[-1] if runs.hidden else seen


def by_printed_score(seen: Observation, one: Inputs, other: Inputs, runs: Runs) -> Inputs | None:
    """Of two readings that swap two files, give the one whose evaluation file is scored.

    Half of a file's texts become noise. That halves what can be right on evaluation rows, and
    costs far less among training rows.
    """
    patterns = find_accuracy(seen.recording.output)

    def score_with_noise_in(inputs: Inputs) -> float | None:
        rows = inputs.train

        def edit(row: int | None, column: int | None, value: str) -> str:
            return f"noise{row}" if row and row % 2 and column in (rows.text, rows.pair) else value

        content = rows.table.source.dump(range(rows.table.rows), edit)
        with contextlib.suppress(Fail):
            return read_accuracy(patterns[0], runs.observe({rows.path: content}).recording.output)
        return None

    first, second = map(score_with_noise_in, (one, other)) if patterns else (None, None)
    if first is None or second is None or abs(first - second) < _CLEAR_DIFFERENCE:
        return None
    return one if first > second else other
