"""One cell, from its task to its verdict, with the rerun that confirms a red failure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from reprogate.api.extensions import Pool
from reprogate.api.target import DEVICE
from reprogate.catalogue.plugins import Catalogue
from reprogate.config.envs import EnvConfig
from reprogate.config.targets import TargetConfig
from reprogate.environments.devices import gpus_needed
from reprogate.gating import gate
from reprogate.matrix.baseline import Baseline
from reprogate.matrix.cell_key import CPU, CellKey
from reprogate.matrix.results import CellResult
from reprogate.matrix.tolerance import Tolerance
from reprogate.running.outcomes import OutcomeReader
from reprogate.running.tasks import Tasks


@dataclass
class CellRuns:
    """Gathers in ``notes`` and ``environments`` what the answers tell of the whole run."""

    pool: Pool
    tasks: Tasks
    reader: OutcomeReader
    baseline: Baseline | None
    tolerances: Mapping[str, Tolerance]
    confirms: bool
    notes: list[str] = field(default_factory=list)
    environments: dict[str, dict[str, str]] = field(default_factory=dict)
    _pythons: dict[str, str] = field(default_factory=dict)
    _blockers: dict[tuple[str, int], list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # pydantic finishes a model on first use. If two threads meet there, one gets no fields.
        for model in (CellResult, EnvConfig, TargetConfig):
            model.model_rebuild()

    def run(self, key: CellKey, skip: str | None) -> CellResult:
        """Run and judge one cell, unless the plan has a reason to ``skip`` it."""
        cell = CellResult.of(key, outcome="skip", message=skip) if skip else self._attempt(key)
        before = self.baseline.cells.get(key.id) if self.baseline else None
        gate.judge(cell, before, self.tolerances)
        if cell.outcome == "fail" and cell.red and self.confirms:
            again = self._attempt(key, fresh=True)
            cell.passed_on_rerun = again.outcome == "pass"
            # A new interpreter spends some of its time on imports, so its timeout proves nothing.
            differs = again.signature != cell.signature and again.fault != "hang"
            if again.outcome == "fail" and differs:
                self.notes.append(f"{key.id} failed differently when rerun: {again.signature}")
            gate.judge(cell, before, self.tolerances)
        return cell

    def ask_doctor(self, cell: CellResult, catalogue: Catalogue) -> list[str]:
        """For a device cell that did not pass, say what keeps its environment from the GPU."""
        needs = catalogue.scenarios[cell.scenario].needs[cell.key.variant]
        on_gpu = cell.device != CPU and cell.outcome in ("skip", "fail")
        if not (on_gpu or (DEVICE in needs and cell.outcome == "fail")):
            return []
        env, gpu = self.tasks.environment(cell.env), max(gpus_needed(cell.device) - 1, 0)
        python = self._pythons.get(cell.env) or env.get("python")
        if "recipe" in env and python is None:
            return []  # no cell needed it built
        if (cell.env, gpu) not in self._blockers:
            from reprogate.doctor.blockers import cuda_blockers

            self._blockers[cell.env, gpu] = cuda_blockers(catalogue, python, env.get("image"), gpu)
        return self._blockers[cell.env, gpu]

    def _attempt(self, key: CellKey, fresh: bool = False) -> CellResult:
        answer = self.pool.run(self.tasks.for_cell(key, fresh))
        if answer.get("versions"):
            self.environments.setdefault(key.env, answer["versions"])
            self._pythons.setdefault(key.env, answer["python"])
        if answer.get("not_forked") and answer["outcome"] == "pass":
            who = key.target or key.scenario
            self.notes.append(f"{who} gets a new interpreter for each cell: {answer['not_forked']}")
        if answer.get("moved"):
            self.notes.append(f"{key.id} ran again, because its node was lost")
        return self.reader.read(key, answer)
