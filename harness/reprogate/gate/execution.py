"""Running a plan's cells, several at once, and each red failure a second time."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from reprogate.api.cell import STEPS
from reprogate.api.stops import Fail
from reprogate.api.target import DEVICE
from reprogate.envs.devices import gpus_needed
from reprogate.gate.loading import Run
from reprogate.gate.outcomes import OutcomeReader, explain_failure
from reprogate.gate.plan import Plan
from reprogate.gate.tasks import submit
from reprogate.gate.verdicts import set_verdict
from reprogate.project.config.envs import EnvConfig
from reprogate.project.config.targets import TargetConfig
from reprogate.project.stored.cell_key import CONTROL, CPU, CellKey
from reprogate.project.stored.predictions import Confusion, Marks, Predictions, Tally
from reprogate.project.stored.results import CellResult
from reprogate.runtime.protocol import Answer

_GPUS_HIDDEN = (
    'This machine has a GPU, which a cpu cell does not see. Fix: put devices = ["cuda"] at the top '
    "of the config"
)


class Execution:
    """The cells that have run, and the notes and installed versions that their workers gave."""

    def __init__(self, run: Run, plan: Plan) -> None:
        self.plan = plan
        self.cells: list[CellResult] = []
        self.interrupted = False
        self.notes: list[str] = []
        self.environments: dict[str, dict[str, str]] = {}
        self._run = run
        self._reader = OutcomeReader(run)
        self._pythons: dict[str, str] = {}
        self._blockers: dict[tuple[str, int], list[str]] = {}
        self._controls: dict[CellKey, Answer] = {}
        self._control_locks: dict[CellKey, threading.Lock] = {}
        # pydantic finishes a model on first use. If two threads meet there, one gets no fields.
        for model in (CellResult, Confusion, Marks, Predictions, Tally, EnvConfig, TargetConfig):
            model.model_rebuild()

    def run_all(self, finished: Callable[[CellResult], None]) -> None:
        """Run every planned cell, store the results in ``cells``, and close the executor."""
        run = self._run
        jobs = run.request.jobs or run.project.config.jobs or run.capacity.jobs
        threads = ThreadPoolExecutor(jobs)
        futures: dict[Future[CellResult], CellKey] = {}
        try:
            for key in self.plan.cells:
                futures[threads.submit(self.run_cell, key)] = key
            for future in as_completed(futures):
                finished(future.result())
        except KeyboardInterrupt:
            if not futures:
                raise
            self.interrupted = True
        finally:
            done = {key: future for future, key in futures.items() if future.done()}
            threads.shutdown(wait=False, cancel_futures=True)
            run.pool.close()
        unfinished = {"outcome": "error", "message": "interrupted before it finished"}
        self.cells = [
            done[key].result() if key in done else CellResult.of(key, **unfinished)
            for key in self.plan.cells
        ]

    def run_cell(self, key: CellKey) -> CellResult:
        """Run one cell, unless the plan skips it. The gate may yet turn its skip into ``lost``."""
        run, skip = self._run, self.plan.cells[key]
        answer: Answer = {"outcome": "skip", "message": skip} if skip else self._answer(key)
        cell = self._read(key, answer)
        before = run.baseline.cells.get(key.id) if run.baseline else None
        set_verdict(cell, before, run.project.config.metrics)
        if cell.outcome == "fail" and cell.red and run.request.gated:
            self._confirm(cell)
        elif cell.verdict in ("pass", "fixed") and self._lacks_evidence(key, answer):
            _require_evidence(cell, answer, self._control(key))
        set_verdict(cell, before, run.project.config.metrics)
        return cell

    def ask_doctor(self, cell: CellResult) -> list[str]:
        """For a device cell that did not pass, say what keeps its environment from the GPU."""
        run = self._run
        needs = run.catalogue.scenarios[cell.scenario].needs[cell.key.variant]
        on_gpu = cell.device != CPU and cell.outcome in ("skip", "fail")
        wanted = on_gpu or (DEVICE in needs and cell.outcome == "fail")
        fault = run.catalogue.faults.get(cell.fault or "")
        if not wanted and fault and fault.about == "no-gpu" and cell.target and run.capacity.gpus():
            return [_GPUS_HIDDEN]
        if not wanted or self.interrupted or run.capacity.remote:
            return []
        env, gpu = run.tasks.environment(cell.env), max(gpus_needed(cell.device) - 1, 0)
        python = self._pythons.get(cell.env) or env.get("python")
        if "recipe" in env and python is None:
            return []  # no cell needed it built
        if (cell.env, gpu) not in self._blockers:
            from reprogate.doctor.examination import cuda_blockers

            found = cuda_blockers(run.catalogue, python, env.get("image"), gpu)
            self._blockers[cell.env, gpu] = found
        return self._blockers[cell.env, gpu]

    def _confirm(self, cell: CellResult) -> None:
        """Run a failed cell again in a new interpreter and observed: is it flaky, and why?"""
        answer = self._answer(cell.key, fresh=True)
        again = self._read(cell.key, answer)
        if again.signature == cell.signature:  # the observer may have seen its cause
            cell.fault, cell.provoked = again.fault, again.provoked
        cell.passed_on_rerun = again.outcome == "pass"
        # A new interpreter spends some of its time on imports, so its timeout proves nothing.
        if (
            again.outcome == "fail"
            and again.signature != cell.signature
            and answer["kind"] != "timeout"
        ):
            self.notes.append(f"{cell.id} failed differently when rerun: {again.signature}")

    def _answer(self, key: CellKey, fresh: bool = False) -> Answer:
        run = self._run
        is_control = key.scenario == CONTROL
        answer = self._control(key) if is_control and not fresh else self._submit(key, fresh)
        if answer.get("others") and not is_control and _met_leftovers(answer, self._control(key)):
            answer = self._submit(key, fresh)
        if hidden := answer.get("leftovers"):
            paths = ", ".join(os.path.relpath(each, run.project.root) for each in hidden)
            self.notes.append(f"{key.target} trains without what an earlier run left: {paths}")
        if answer.get("versions"):
            self.environments.setdefault(key.env, answer["versions"])
            self._pythons.setdefault(key.env, answer["python"])
        if answer.get("not_forked") and answer["outcome"] == "pass":
            who = key.target or key.scenario
            self.notes.append(f"{who} gets a new interpreter for each cell: {answer['not_forked']}")
        if answer.get("unshared"):
            self.notes.append(f"{key.target} shares only its first imports: {answer['unshared']}")
        if answer.get("moved"):
            self.notes.append(f"{key.id} ran again, because its node was lost")
        return answer

    def _read(self, key: CellKey, answer: Answer) -> CellResult:
        run, cell = self._run, self._reader.read(key, answer)
        if cell.outcome == "fail":
            explain_failure(
                cell, answer, run.catalogue, lambda: self._control(key)["outcome"] == "pass"
            )
        return cell

    def _submit(self, key: CellKey, fresh: bool = False) -> Answer:
        task = self._run.tasks.for_cell(key, fresh)
        task["is_observed"] = fresh and self._run.tasks.is_users(key.target)
        if control := self._controls.get(self._control_of(key)):
            task["leftovers"] = control.get("leftovers", [])
        return submit(self._run.pool, task)

    def _lacks_evidence(self, key: CellKey, answer: Answer) -> bool:
        """Say whether a user's target has trained, with no cell planned to show that it learns."""
        run, control = self._run, self._control_of(key)
        is_planned = control in self.plan.cells or (
            self.plan.shards is not None and control.id in self.plan.shards.cells
        )
        has_trained = bool(answer.get("trainings")) and run.tasks.is_users(key.target)
        return run.request.gated and has_trained and not is_planned

    def _control_of(self, key: CellKey) -> CellKey:
        return CellKey(CONTROL, None, self._run.selection.data, *key.setup)

    def _control(self, key: CellKey) -> Answer:
        """Return the answer of a cell's control. It runs once, whether or not the plan has it."""
        control = self._control_of(key)
        with self._control_locks.setdefault(control, threading.Lock()):
            if control not in self._controls:
                self._controls[control] = self._submit(control)
        return self._controls[control]


def _met_leftovers(answer: Answer, control: Answer) -> bool:
    """Say whether a cell could see something that the control found an earlier run to have left."""
    return bool({*control.get("leftovers", ())} - {*answer.get("leftovers", ())})


def _require_evidence(cell: CellResult, answer: Answer, control: Answer) -> None:
    """Take back the pass of a cell whose control is not in the plan, and does not pass."""
    if control["outcome"] == "pass":
        steps = control.get("metrics", {}).get(STEPS)
        if steps and not cell.shows_training:
            cell.metrics[STEPS] = steps
        return
    # A program may be unable to run on the control's rows, and still learn from the cell's.
    could_not_run = control.get("kind") != Fail.kind
    if not (could_not_run and cell.shows_training and not answer.get("others")):
        cell.outcome = "error"
        cell.message = (
            f"it passed, but nothing shows that {cell.target} learns from its rows, since "
            f"{CONTROL} does not pass: {control['message']}"
        )
