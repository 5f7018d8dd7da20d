"""What a scenario is given where its target is a command as it is."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from reprogate.api import stops
from reprogate.api.account import Summary
from reprogate.api.cell import FIRST_POSITION, SECOND_POSITION, Cell
from reprogate.api.falls import LEAST_FALL_ON_A_SAMPLE
from reprogate.api.stages import Stages
from reprogate.api.stops import Fail, Skip, Stopped, Unjudged
from reprogate.api.trial import Trial
from reprogate.gate.accounts import Examined
from reprogate.gate.own_file import OwnFiles
from reprogate.gate.run_falls import fall_of
from reprogate.project.stored.cell_key import CellKey
from reprogate.runtime.protocol import Answer


@dataclass
class Ran:
    """One run of the command, and then the outcome of the cell that it was run for."""

    answer: Answer
    examined: Examined | None = None  # if it exited with 0
    runs: list[Stages] = field(default_factory=list)  # with those that confirm a fall
    passed_on_rerun: bool = False

    @property
    def account(self) -> list[Summary]:
        return self.examined.observation.account.in_order() if self.examined else []


def _not_here(*_: object) -> NoReturn:
    raise Unjudged("a scenario with as_is=True can use only trial() and judge()")


class CommandCell(Cell):
    """``launch`` runs the command again, with other contents in some of its files."""

    def __init__(
        self,
        key: CellKey,
        own: Ran,
        control: Examined,
        refusal: str | None,
        tasks: Sequence[str],
        launch: Callable[[dict[str, bytes]], Ran],
    ) -> None:
        super().__init__(
            variant=key.variant,
            device=key.device,
            scratch=Path(),
            target=None,
            own_rows=None,
            data="whole",
            restarted=False,
            restart=_not_here,
            suspect=lambda fault: None,
        )
        self.last, self._launch = own, launch
        self._control, self._refusal, self._tasks = control, refusal, tasks

    def judge_own_run(self) -> str:
        seen, stages = self._control.observation, self._control.stages
        try:
            seen.judge()
        except Skip as reason:  # it ran, and so green would say that it was tested
            raise Unjudged(str(reason)) from None
        said = ["no score was seen, so none is compared with the baseline's"]
        if stages.score is not None:
            said = [f"{stages.metric} {stages.score:.3f} on {stages.evaluated:,} rows"]
        said += [f"{each.severity}: {each.message}" for each in seen.findings]
        if skipped := [each.name for each in seen.checks if each.status == "not-checked"]:
            said.append(f"not checked: {', '.join(skipped)}")
        return "; ".join(said)

    @functools.cached_property
    def _files(self) -> OwnFiles:
        return OwnFiles(self._control)

    def trial(self) -> Trial:
        files = self._files
        task = files.train.dataset.task
        if task.name not in self._tasks or files.train.dataset.answers.tokens is not None:
            raise Skip(f"it does not apply to a file of the task {task}")
        return files.trial()

    def judge(self, trial: Trial) -> str:
        altered = self._files.altered(trial, FIRST_POSITION)
        ran = self.last = self._launch(altered.contents)
        if ran.answer["outcome"] not in ("pass", "fail"):
            raise Unjudged(ran.answer["message"])
        if ran.examined:
            return self._compare(ran.examined, trial)
        stop = _stop(ran)
        named = stops.rows_named(stop, altered.numbers)
        if named:  # unlike a size or an id, a row's number moves with the row
            moved = self._files.altered(trial, SECOND_POSITION)
            named = stops.rows_named(_stop(self._launch(moved.contents)), moved.numbers) - named
        if altered.numbers and (named or stops.matches_refusal(stop, self._refusal)):
            return f"refused: {stop.summary}"
        raise stop

    def _compare(self, examined: Examined, trial: Trial) -> str:
        then, now = self._control.stages, examined.stages
        if None in examined.observation.account.losses:
            raise Fail("NaN loss", "training went on without an error")
        if not now.trained:
            raise Fail("exited with code 0 without training")
        if trial.train_poison and (then.trained, then.weights) == (now.trained, now.weights):
            raise Skip("it trained exactly as before, so the faulty rows did not reach it")
        counts = f"it trains on {now.classes} classes, and on {then.classes} classes without it"
        if now.classes > then.classes > 0 and trial.train_poison:
            raise Fail(f"phantom class {trial.train_poison[0].label or ''!r}", counts)
        new = set(trial.classes) - set(self.trial().classes)
        if 0 < now.classes < then.classes and new:
            raise Fail(f"lost class {min(new)!r}", counts)
        fall = fall_of(then, now, LEAST_FALL_ON_A_SAMPLE)
        # A tenth of the evaluated rows may be the faulty ones.
        if fall and fall.is_beyond_chance and fall.size > 2 * LEAST_FALL_ON_A_SAMPLE:
            raise Fail("the score fell", f"{now.metric} fell {fall}")
        return "trained" if now.score is None else f"{now.metric} {now.score:.2f}"


def _stop(ran: Ran) -> Stopped:
    return Stopped(ran.answer["message"], kind=ran.answer.get("kind", "exception"))
