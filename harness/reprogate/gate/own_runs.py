"""The cells of a target that is a command as it is.

A worker only runs the command and packs its recording. The scenario and the detectors run here,
where the data files can be read.
"""

import functools
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reprogate.api.cell import STEPS
from reprogate.api.stages import Stages
from reprogate.api.stops import Fail, Skip, Stopped, Unjudged, describe
from reprogate.gate.accounts import Examined, examine, labelled_files, with_files
from reprogate.gate.command_cell import CommandCell, Ran
from reprogate.gate.differences import is_repeatable
from reprogate.gate.loading import Run
from reprogate.gate.run_falls import MOST_RUNS, incomparable, worsening
from reprogate.gate.tasks import submit
from reprogate.output.privacy.private_rows import PrivateRows
from reprogate.project.stored.cell_key import OWN_RUN, CellKey
from reprogate.runtime.packing import pack
from reprogate.runtime.places import with_source
from reprogate.runtime.protocol import Answer, error_answer

if TYPE_CHECKING:
    from reprogate.data.dataset import Dataset

_SLOWER = 5  # times its own run, which a run with a fault in its file may take
_LEAST_SECONDS = 300


class OwnRuns:
    """Runs each target once for ``own-run``, which is also the control of its other cells."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._own: dict[CellKey, Ran] = {}
        self._datasets: dict[Path, Dataset] = {}
        self._locks: dict[CellKey, threading.Lock] = {}

    def judge(self, key: CellKey, peer: CellKey | None) -> Ran:
        """``peer`` is the same cell in the first environment, on the first device."""
        if key.scenario != OWN_RUN:
            return self._play(key, self.own_run(key))
        ran, run = self.own_run(key), self._run
        recorded = run.baseline.cells.get(key.id) if run.baseline else None
        if not run.request.gated or run.request.update_baseline:
            return ran
        if recorded and recorded.run:
            self._confirm(key, ran, recorded.run, recorded.outcome == "pass")
        elif peer and (first := self.own_run(peer)).runs:
            self._confirm(key, ran, first.runs[0], first.answer["outcome"] == "pass")
        return ran

    def own_run(self, key: CellKey) -> Ran:
        key = CellKey(OWN_RUN, None, None, *key.setup)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._own:
                self._own[key] = self._play(key, self._launch(key, None, {}))
        return self._own[key]

    def _confirm(self, key: CellKey, ran: Ran, then: Stages, had_passed: bool) -> None:
        """Before a regression is believed, run it again to see what differs by chance."""
        has_failed = had_passed and ran.answer["outcome"] == "fail"
        if not ran.runs or ran.answer.get("kind") == "timeout" or incomparable(then, ran.runs[0]):
            return
        while len(ran.runs) < MOST_RUNS and (has_failed or _may_be_worse(then, ran.runs)):
            again = self._play(key, self._launch(key, ran, {}))
            if has_failed and again.answer["outcome"] == "pass":
                if self._rests_on_luck(ran):  # only its score is left to judge
                    ran.answer, ran.examined, has_failed = again.answer, again.examined, False
                    ran.runs, again.runs = again.runs, ran.runs
                elif not _may_be_worse(then, again.runs):
                    ran.passed_on_rerun = True
                    return
            if not again.runs or bool(again.examined) != bool(ran.examined):
                return
            ran.runs += again.runs
            if is_repeatable(ran.runs):
                return

    def _rests_on_luck(self, ran: Ran) -> bool:
        """Say whether its only errors are in how well it learned, which a seed may decide."""
        findings = ran.examined.observation.findings if ran.examined else []
        detectors = self._run.catalogue.detectors
        checks = [detectors.get(each.check or "") for each in findings if each.severity == "error"]
        return bool(checks) and all(each and each.needs_training for each in checks)

    def _launch(self, key: CellKey, first: Ran | None, replaced: dict[str, bytes]) -> Ran:
        run, root = self._run, self._run.project.root
        task = run.tasks.as_it_is(key, {path: pack(each) for path, each in replaced.items()})
        task["is_control"] = first is None
        if first:
            task["leftovers"] = first.answer.get("leftovers", [])
        if first and replaced:
            longest = max(_SLOWER * first.answer.get("seconds", 0), _LEAST_SECONDS)
            task["timeout"] = min(task["timeout"], longest)
        answer = submit(run.pool, task)
        packed = answer.pop("packed", None)
        if packed is None:
            return Ran(answer)
        if answer["outcome"] != "pass":
            self._keep_private([] if first else labelled_files(packed, root))
            return Ran(answer, None, [with_files(Stages(), packed)])
        own = run.project.config.target(key.target)
        words = [own.notebook or "", *(word for step in own.commands for word in step)]
        notebooks = [Path(each) for each in words if each.endswith(".ipynb")]
        examined = examine(packed, root, notebooks, run.catalogue)
        self._keep_private([] if first else examined.datasets)
        return Ran(answer, examined, [examined.stages])

    def _keep_private(self, datasets: Sequence["Dataset"]) -> None:
        self._datasets.update((each.path, each) for each in datasets)

    def private_rows(self) -> PrivateRows | None:
        """Return the rows that the commands read. Reports hide them, public words or not."""
        files = list(self._datasets.values())
        labels = (label for each in files for label in each.labels.unique().to_pylist() if label)
        values = (value for each in files for value in each.table.values())
        return PrivateRows(values, labels) if files else None

    def _play(self, key: CellKey, own: Ran) -> Ran:
        """Run a scenario's function, given the command's own run."""
        if own.examined is None:
            if key.scenario == OWN_RUN or own.answer["outcome"] == "skip":
                return own
            said = f"{OWN_RUN} does not pass, so fix that first: {own.answer['message']}"
            return Ran(error_answer(said))
        run, scenario = self._run, self._run.catalogue.scenarios[key.scenario]
        refusal = run.project.config.target(key.target).refusal
        launch = functools.partial(self._launch, key, own)
        cell = CommandCell(key, own, own.examined, refusal, scenario.tasks, launch)
        ending: Answer
        try:
            ending = {"outcome": "pass", "message": scenario.function(cell) or ""}
        except Skip as skip:
            return Ran({"outcome": "skip", "message": str(skip)})
        except Stopped:
            return Ran(cell.last.answer)
        except Fail as fail:
            ending = {"outcome": "fail", "kind": fail.kind, "message": fail.summary}
            ending["detail"], ending["fault"] = fail.detail, fail.fault
            ending["where"] = with_source(fail.line, run.project.root)
        except Unjudged as error:
            ending = error_answer(str(error))
        except Exception as error:
            ending = error_answer(f"the scenario itself raised {describe(error)}")
        answer: Answer = {**cell.last.answer, **ending}
        if cell.last.examined:
            _measure(answer, cell.last.examined)
        return Ran(answer, own.examined, own.runs) if key.scenario == OWN_RUN else Ran(answer)


def _measure(answer: Answer, examined: Examined) -> None:
    seen, stages = examined.observation, examined.stages
    answer["metrics"] = {STEPS: seen.steps} if seen.steps else {}
    if stages.score is not None:
        answer["metrics"][stages.metric.replace(" ", "_")] = stages.score
    answer["curves"] = {"loss": seen.account.losses} if seen.account.losses else {}


def _may_be_worse(then: Stages, runs: list[Stages]) -> bool:
    return all(worsening(then, [each]) for each in runs)
