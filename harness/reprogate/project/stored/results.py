"""What a run found. This is the ``--json`` document, and what reporters are given."""

from __future__ import annotations

from collections import Counter
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_serializer, model_validator

from reprogate.api.account import Summary
from reprogate.api.cell import STEPS, UNJUDGED
from reprogate.api.findings import Where
from reprogate.api.stages import Difference, Stages
from reprogate.api.tasks import TASKS
from reprogate.project.documents import Document, Part
from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.predictions import Confusion, Marks, Predictions
from reprogate.project.stored.selection import Axes, Selection, Tolerance, split_selector

Outcome = Literal["pass", "fail", "skip", "error"]
Verdict = Literal["regression", "fail", "flaky", "lost", "fixed", "error", "known", "skip", "pass"]

MOST_SHARDS = 9999
RED: tuple[Verdict, ...] = ("regression", "fail", "flaky", "lost", "fixed")
WORST_FIRST: tuple[Verdict, ...] = (*RED, "error", "known", "skip", "pass")


class VersionChange(Part):
    """A package that differs from when the cell was recorded. ``null`` is not installed."""

    package: str
    before: str | None
    now: str | None

    def __str__(self) -> str:
        return f"{self.package} {self.before or 'absent'} -> {self.now or 'absent'}"


class FaultNote(Part):
    """A catalogue entry, kept so that saved results explain themselves without their plugins."""

    cause: str
    fix: str
    sources: list[str] = []


class CellResult(Part):
    """One cell's outcome and verdict."""

    OWN: ClassVar = {
        *("id", "scenario", "variant", "target", "env", "device", "data", "outcome", "verdict"),
        *("signature", "open_checksum", "fault", "provoked", "changes", "doctor"),
        *("confusion", "marks", "predictions"),
    }
    OUTPUT: ClassVar = {"message", "log"}

    id: str
    scenario: str
    variant: str | None
    target: str | None
    env: str
    device: str
    outcome: Outcome
    verdict: Verdict = "error"
    signature: str | None = None
    open_checksum: str | None = Field(default=None, exclude_if=lambda each: each is None)
    """For a hashed signature: lets it match a baseline that has the failure in another form."""
    message: str = ""
    """What happened: the error, the reason for a skip, or how it passed."""
    fault: str | None = None
    """``null`` where no evidence names one."""
    provoked: str = ""
    """What the scenario did, for a failure with no fault."""
    where: Where | None = None
    """The last place in the user's own code. A file in the config's folder is relative to it."""
    source_line: str = ""
    """The text of the line at ``where``."""
    metrics: dict[str, int | float] = {}
    seconds: float = 0.0
    reason: str = ""
    """Why the verdict is what it is, where the outcome does not say."""
    changes: list[VersionChange] = []
    doctor: list[str] = []
    """What `doctor --require` finds in its environment, for a device cell that did not pass."""
    rerun: str = ""
    """The command that runs this cell alone."""
    data: str | None = None
    """The name of the data file that is part of the variant."""
    planned: bool = True
    """False for a cell that only the baseline has."""
    passed_on_rerun: bool = False
    curves: dict[str, list[float | None]] = {}
    confusion: Confusion | None = None
    """On your own rows, where nothing was injected."""
    marks: Marks | None = Field(default=None, exclude_if=lambda each: each is None)
    """On the same rows."""
    predictions: dict[str, Predictions] = Field(default={}, exclude_if=lambda each: not each)
    """Those of an exported model, by file."""
    account: list[Summary] = Field(default=[], exclude_if=lambda each: not each)
    """For `own-run`: what became of the rows and the weights."""
    runs: list[Stages] = Field(default=[], exclude_if=lambda each: not each)
    """For `own-run`: digests and counts of each stage, and of any reruns that tested a fall."""
    first_difference: Difference | None = None
    """For `own-run`, if it is red: against the baseline, or else the first environment."""
    log: str = ""
    """The end of its output."""

    @classmethod
    def of(cls, key: CellKey, **fields: Any) -> CellResult:
        return cls.model_validate(
            key._asdict() | {"id": key.id, "variant": key.full_variant} | fields
        )

    @property
    def shows_training(self) -> bool:
        """Whether predictions, an accuracy or a step show that its target trained."""
        return bool(self.metrics.keys() & {STEPS, *(task.metric for task in TASKS.values())})

    @property
    def key(self) -> CellKey:
        return CellKey.parse(self.id, self.data)

    @property
    def timed_out(self) -> bool:
        return (self.signature or "").startswith("timeout:")  # a signature starts with its kind

    @property
    def red(self) -> bool:
        return self.verdict in RED

    @field_serializer("where")
    def _omit_absent_cell(self, where: Where | None) -> dict[str, str | int] | None:
        if where is None:
            return None
        return {name: value for name, value in vars(where).items() if value is not None}

    @model_validator(mode="after")
    def _check_id(self) -> Self:
        CellKey.parse(self.id, self.data)
        return self


class CodeState(Part):
    """Which version of the user's code ran."""

    commit: str | None
    """``null`` outside a git repository."""
    changes: str | None
    """A digest of all that the commit does not hold, or ``null`` if there is nothing."""

    def __str__(self) -> str:
        if self.commit is None:
            return f"source files with the digest {self.changes}"
        uncommitted = f" with uncommitted changes ({self.changes})" if self.changes else ""
        return f"commit {self.commit[:12]}{uncommitted}"


class Shards(Part):
    """Which shards of a plan some results hold."""

    held: list[int]
    count: int
    plan: str
    """A digest of the cells, the config, the flags and the data."""
    baselines: list[str] = []
    """A digest of each baseline that they were gated against."""
    code: CodeState | None = None
    cells: dict[str, str | None]
    """The id of every cell of the whole plan, in order, with the name of its data file."""

    def __str__(self) -> str:
        return ", ".join(f"{index}/{self.count}" for index in self.held)

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if not self.held or not 1 <= min(self.held) <= max(self.held) <= self.count <= MOST_SHARDS:
            raise ValueError("its shard numbers are out of range")
        for id, data in self.cells.items():
            CellKey.parse(id, data)
        return self


class Results(Document):
    """The results of a run."""

    OWN: ClassVar = {
        *("summary", "problems", "faults", "environments", "selections", "required", "shards"),
    }

    cells: list[CellResult]
    exit_code: int = 3
    summary: str = ""
    """One line that says why the exit code is what it is."""
    notes: list[str] = []
    problems: list[str] = []
    """What makes the run incomplete, beyond its cells."""
    interrupted: bool = False
    faults: dict[str, FaultNote] = {}
    environments: dict[str, dict[str, str]] = {}
    """The versions installed in each environment."""
    selections: list[Selection] = []
    """What the flags of each run in this document asked for."""
    required: Axes = Axes()
    tolerances: dict[str, Tolerance] = {}
    shards: Shards | None = None
    """``null`` unless these results are only a part of their plan."""

    shows_private: bool = False
    """Whether it was written with ``--show-private``."""

    def unobserved_targets(self) -> list[str]:
        """List the targets that passed with no prediction, no accuracy and no step to show."""
        seen = {c.target for c in self.cells if c.shows_training}
        ran = (c.target for c in self.cells if c.outcome == "pass" and UNJUDGED in c.metrics)
        return [target for target in dict.fromkeys(ran) if target and target not in seen]

    def unasked(self) -> list[CellResult]:
        """List the skipped checks of the environment that nobody named, beside a target's cells."""
        if not any(cell.target for cell in self.cells):
            return []
        named = {split_selector(each)[0] for each in self.required.scenarios}
        skipped = (cell for cell in self.cells if cell.verdict == "skip" and not cell.target)
        return [cell for cell in skipped if cell.scenario not in named]

    def counts(self) -> dict[Verdict, int]:
        """Count the cells by verdict, worst first."""
        counted = Counter(cell.verdict for cell in self.cells)
        return {verdict: counted[verdict] for verdict in WORST_FIRST if counted[verdict]}
