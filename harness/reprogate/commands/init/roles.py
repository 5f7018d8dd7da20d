"""Settling which file a command trains on, by what it does and not only by names and sizes."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from reprogate.api.stops import Fail
from reprogate.commands.init.inputs import Inputs, find_inputs, is_labelled
from reprogate.commands.init.observation import Observation, Runs
from reprogate.commands.init.outputs import find_accuracy
from reprogate.runtime.leftovers import Files, find_leftovers
from reprogate.runtime.worker.targets.outputs import read_accuracy

_CLEAR_DIFFERENCE = 0.05

_QUOTED_FILE = re.compile(r"""["']([\w./-]{1,200}\.\w+)["']""")


def without_leftovers(seen: Observation, runs: Runs, tell: Callable[[str], None]) -> Observation:
    """Run it again if an earlier run's checkpoint or cache may have kept it from its rows."""
    readings = find_inputs(seen)
    data = [file.path for each in readings[:1] for file in (*each.roles.values(), *each.others)]
    unread = [path for path in seen.named.values() if path not in seen.read and is_labelled(path)]
    suspects = [each for each in seen.files.others if each not in map(Path.resolve, data)]
    if len(data) > 1 and not unread:
        suspects = []
    # A cache of the rows looks like the training file, while the code names the real one.
    caches = [each.train.path.resolve() for each in readings[:1] if _names_unread_rows(seen)]
    if not suspects and not caches:
        return seen

    def run(hidden: Sequence[Path]) -> Files:
        runs.hidden = hidden
        tried.append(runs.observe())
        return tried[-1].files

    tell("running it again, to see whether it needs the other files that it read")
    tried: list[Observation] = []
    runs.hidden = find_leftovers(suspects, [*data, *seen.files.code], run)
    if caches and not runs.hidden:
        made = run(caches)
        is_cache = made.succeeded and caches[0] in made.written
        found = is_cache and any(map(is_labelled, {*tried[-1].read} - {*seen.read}))
        runs.hidden = caches if found else []
    return tried[-1] if runs.hidden else seen


def _names_unread_rows(seen: Observation) -> bool:
    code = [file for file in seen.files.code if file.suffix == ".py"]
    texts = (file.read_text("utf-8", "replace") for file in code)
    paths = {seen.root / name for text in texts for name in _QUOTED_FILE.findall(text)}
    return any(os.path.isfile(path) and is_labelled(path) for path in paths - {*seen.read})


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
