"""Running and judging one cell at a time, as pytest asks for them."""

import functools
from dataclasses import replace

from reprogate.gate.judging.gate import cells_that_count
from reprogate.gate.running.execution import Execution
from reprogate.gate.running.loading import Run
from reprogate.gate.steps import judge, plan
from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.results import Results


class SingleCells:
    """Gives pytest one cell at a time, with the verdict that a whole run would. None runs twice."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._plan = plan(run)
        self._execution = Execution(run, self._plan)
        self._run_once = functools.cache(self._execution.run_cell)

    def all_keys(self) -> list[CellKey]:
        """List the planned cells, and those that only the baseline has."""
        recorded = self._run.baseline.by_key() if self._run.baseline else {}
        selected = filter(self._run.selection.includes, recorded)
        return list(dict.fromkeys([*self._plan.cells, *selected]))

    def judge(self, key: CellKey) -> Results:
        """Run and judge one cell, and return results in which it comes first.

        If it skips, other cells run too, until it is known whether that skip counts as ``lost``.
        """
        ran = {key: self._run_once(key)} if key in self._plan.cells else {}
        if ran and ran[key].outcome == "skip":
            for _, _, has in self._plan.required.each():
                if not has(key):
                    continue
                for other in cells_that_count(list(filter(has, self._plan.cells))):
                    ran[other] = self._run_once(other)
                    if ran[other].outcome in ("pass", "fail"):
                        break
        self._execution.cells = [cell.model_copy() for cell in ran.values()]
        alone = self._run.selection.model_copy(update={"cells": [key.id]})
        results = judge(replace(self._run, selection=alone), self._execution)
        return self._run.door.share(results)  # pytest writes reports of its own
