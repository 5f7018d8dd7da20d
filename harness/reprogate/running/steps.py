"""One run, from request to results: plan, execute, gate, record."""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Self

from reprogate import __version__
from reprogate.api.trial import Trial
from reprogate.catalogue.plugins import Catalogue, load_catalogue
from reprogate.config.project import Project, load_project
from reprogate.data.tokenizer_file import read_tokenizer
from reprogate.errors import UsageError, require_posix, unknown
from reprogate.executors.capacity import Capacity, local_capacity
from reprogate.gating import gate, recording, remarks
from reprogate.gating.control import share_control_faults
from reprogate.matrix.baseline import load_baseline
from reprogate.matrix.cell_key import CellKey
from reprogate.matrix.results import CellResult, FaultNote, Results, Shards
from reprogate.matrix.selection import Axes, Selection
from reprogate.planning import shards
from reprogate.planning.names import select
from reprogate.planning.plan import Facts, Plan, make_plan
from reprogate.running import last_failed
from reprogate.running.cell_runs import CellRuns
from reprogate.running.outcomes import OutcomeReader
from reprogate.running.request import Request
from reprogate.running.tasks import Tasks
from reprogate.storage.atomic import check_writable

_DEFAULT_BASELINE = "reprogate.baseline.json"


class Run:
    """Checks a request when made, and owns every process that it starts until it is closed."""

    def __init__(
        self, request: Request, project: Project | None = None, catalogue: Catalogue | None = None
    ) -> None:
        require_posix("running cells")
        self.request = request
        self.project = project or load_project(request.config)
        config = self.project.config
        self.catalogue = catalogue or load_catalogue(config.plugins, self.project.root)
        if request.executor not in self.catalogue.executors:
            raise unknown("executor", request.executor, self.catalogue.executors)
        self.baseline_file = self._find_baseline()
        file = self.baseline_file
        self._baseline = load_baseline(file, request.update_baseline) if file else None
        self._notes: list[str] = []
        self._run_once = functools.cache(self._run_cell)
        self._pool = self.catalogue.executors[request.executor].start()
        try:
            self._capacity: Capacity = getattr(self._pool, "capacity", None) or local_capacity()
            self._selection = self._select()
            self._trials = self._load_trials()
            named = self.project.root / config.tokenizer if config.tokenizer else None
            tokenizer = read_tokenizer(request.tokenizer or named)
        except BaseException:
            self._pool.close()
            raise
        timeout, fresh = request.timeout or config.timeout, request.isolation == "fresh"
        self._tasks = Tasks(self.project, self.catalogue, self._trials, timeout, fresh, tokenizer)
        reader = OutcomeReader(self.catalogue, self._trials.get("whole"))
        self._runs = CellRuns(
            self._pool, self._tasks, reader, self._baseline, config.metrics, request.gated
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    @functools.cached_property
    def plan(self) -> Plan:
        facts = Facts(
            functools.cache(functools.partial(self._tasks.features, self._pool)),
            functools.partial(self._tasks.servable, self._pool),
            self._capacity.gpus,
            self._capacity.gpu_advice,
        )
        recorded = self._baseline.cells if self._baseline else {}
        extras = self.request.update_baseline, self.request.with_naive
        return make_plan(self.project, self.catalogue, self._selection, facts, recorded, *extras)

    @property
    def cells(self) -> list[CellKey]:
        """The cells that this run executes: the plan's, or those of its shard."""
        return self._share[0]

    def execute(self, finished: Callable[[CellResult], None] = lambda cell: None) -> Results:
        """Run the cells, telling ``finished`` of each. Ctrl-C gives what had finished."""
        jobs = self.request.jobs or self.project.config.jobs or self._capacity.jobs
        threads = ThreadPoolExecutor(jobs)
        futures: dict[Future[CellResult], CellKey] = {}
        interrupted = False
        try:
            for key in self.cells:
                futures[threads.submit(self._run_cell, key)] = key
            for future in as_completed(futures):
                finished(future.result())
        except KeyboardInterrupt:
            interrupted = True
        finally:
            done = {key: future for future, key in futures.items() if future.done()}
            threads.shutdown(wait=False, cancel_futures=True)
            self._pool.close()
        if interrupted and not futures:
            raise KeyboardInterrupt
        unfinished = {"outcome": "error", "message": "interrupted before it finished"}
        cells = [
            done[key].result() if key in done else CellResult.of(key, **unfinished)
            for key in self.cells
        ]
        return self._results(cells, self._selection, interrupted)

    def every_cell(self) -> list[CellKey]:
        """List every cell that gets a verdict: the planned ones, and those the baseline misses."""
        recorded = self._baseline.by_key() if self._baseline else {}
        return list(dict.fromkeys([*self.plan.cells, *filter(self._selection.includes, recorded)]))

    def execute_one(self, key: CellKey) -> Results:
        """Give one cell the verdict that ``execute`` would, as the first cell of the results.

        Whether a skip is lost depends on other cells, so as many of those run as it takes to know.
        """
        ran = {key: self._run_once(key)} if key in self.plan.cells else {}
        if ran and ran[key].outcome == "skip":
            for has in (has for _, _, has in self.plan.required.each() if has(key)):
                for other in gate.telling(list(filter(has, self.plan.cells))):
                    ran[other] = self._run_once(other)
                    if ran[other].outcome in ("pass", "fail"):
                        break
        alone = self._selection.model_copy(update={"cells": [key.id]})
        return self._results([cell.model_copy() for cell in ran.values()], alone)

    def record(self, results: Results) -> None:
        """Update the baseline if that was asked for and is right, and remember the red cells."""
        file = self.baseline_file if self.request.update_baseline else None
        recorded = file is not None and recording.update(file, results, self.request.force)
        last_failed.remember(self.project, results, recorded)

    @functools.cached_property
    def _share(self) -> tuple[list[CellKey], Shards | None]:
        cells, numbers = list(self.plan.cells), self.request.shard_numbers
        if numbers is None:
            return cells, None
        rows = hashlib.sha256(ascii([self._trials, self._tasks.tokenizer]).encode()).hexdigest()
        config = self.project.config.model_dump(exclude={"jobs", "baseline"})
        inputs: list[object] = [__version__, config, self._selection.model_dump(), rows]
        inputs += [self.request.timeout, self.request.isolation]
        return shards.split(cells, *numbers, inputs, self._baseline and self._baseline.model_dump())

    def _run_cell(self, key: CellKey) -> CellResult:
        return self._runs.run(key, self.plan.cells[key])

    def _results(
        self, cells: list[CellResult], selection: Selection, interrupted: bool = False
    ) -> Results:
        config = self.project.config
        share_control_faults(cells)
        named = self.request.baseline
        baseline = named if named and named.exists() else None
        for cell in cells:
            scenario = self.catalogue.scenarios[cell.scenario]
            if not (interrupted or self._capacity.remote):
                cell.doctor = self._runs.ask_doctor(cell, self.catalogue)
            cell.rerun = self.request.rerun_command(cell.key, scenario, config, baseline)
        faults = [self.catalogue.faults[cell.fault] for cell in cells if cell.fault]
        caveats = remarks.caveats(config, cells, self._baseline)
        results = Results(
            cells=cells,
            notes=sorted({*self.plan.notes, *self._notes, *self._runs.notes, *caveats}),
            interrupted=interrupted,
            faults={
                fault.id: FaultNote(cause=fault.cause, fix=fault.fix, sources=list(fault.sources))
                for fault in faults
            },
            environments=dict(sorted(self._runs.environments.items())),
            selections=[selection],
            required=self.plan.required,
            tolerances=config.metrics,
            shards=self._share[1],
        )
        results.problems += remarks.unreported_metrics(results, self._baseline)
        gate.gate(results, self._baseline)
        return results

    def _select(self) -> Selection:
        request = self.request
        flags = Axes(**{axis: list(getattr(request, axis)) for axis in Axes.model_fields})
        name = os.fsencode(request.data.name).decode(errors="replace") if request.data else None
        red = last_failed.recall(self.project) if request.last_failed else None
        if red == []:
            raise UsageError("no cell was red in the last run here. Run without --last-failed.")
        return select(self.project, self.catalogue, flags, name, red, self._capacity.gpus)

    def _load_trials(self) -> dict[str, Trial]:
        if self.request.data is None:
            return {}
        from reprogate.data.trials import load_trials  # pyarrow is slow to import

        trials, notes = load_trials(self.request.data, self.request.reading)
        self._notes += notes
        return trials

    def _find_baseline(self) -> Path | None:
        if not self.request.gated:
            return None
        path = self.request.baseline
        if path is None:
            named = self.project.config.baseline
            path = Path(os.path.relpath(self.project.root / (named or _DEFAULT_BASELINE)))
            if not (named or path.exists() or self.request.update_baseline):
                return None
        if self.request.update_baseline:
            check_writable(path, "the baseline")
        return path
