"""Running one scenario on ordinary code and on guarded code, to show both of its sides."""

from dataclasses import dataclass, replace
from pathlib import Path

from reprogate.errors import GREEN, INCOMPLETE, RED, UsageError
from reprogate.gate.plan import NAIVE
from reprogate.gate.request import Request, find_scenario, select
from reprogate.gate.steps import run_quietly
from reprogate.output.results_report import cell_facts
from reprogate.project.config.project import Project, load_project
from reprogate.project.plugins import load_catalogue
from reprogate.project.report import Fact, Report, Section, Style
from reprogate.project.stored.results import CellResult, FaultNote
from reprogate.project.stored.selection import Axes, split_selector
from reprogate.text import printable

_LOG_LINES = 12
_STYLES: dict[str, Style] = {"pass": "good", "fail": "bad"}


@dataclass
class Demonstration(Report):
    description: str
    sides: dict[str, list[CellResult]]  # by heading
    faults: dict[str, FaultNote]
    summary: str
    exit_code: int

    def exit_status(self) -> int:
        return self.exit_code

    def conclusion(self) -> str:
        return self.summary

    def sections(self) -> list[Section]:
        sections = [Section(self.description)]
        for heading, cells in self.sides.items():
            if cells:
                sections += [Section(heading), *map(self._cell_section, cells)]
        return sections

    def _cell_section(self, cell: CellResult) -> Section:
        facts = []
        log = printable(cell.log).strip().splitlines()[-_LOG_LINES:]
        if log and cell.outcome != "skip":
            facts.append(Fact("log", "\n".join(log), "quote"))
        for fact in cell_facts(cell, self.faults):
            facts.append(fact._replace(label="result") if fact.label == "now" else fact)
        return Section(cell.outcome, facts, _STYLES.get(cell.outcome, "warning"), [cell.id])


def demonstrate(
    selector: str, target: str | None, env: str | None, config: Path | None
) -> Demonstration:
    """Run a scenario on ``NAME-naive`` and ``NAME``, to show the fault and then its guard.

    A target with no naive twin is compared with ``torch``. If the user's environments cannot show
    the fault, the scenario's ready ones are used.
    """
    project = load_project(config)
    catalogue = load_catalogue(project.config.plugins, project.root)
    scenario = find_scenario(selector, project, catalogue)
    names = [target.removesuffix(NAIVE)] if target else ["torch", "ort", "ort-inference"]
    exposed = [name + NAIVE for name in names]
    if target and not {*names, *exposed} <= {*catalogue.targets, *project.config.targets}:
        exposed, names = [target], ["torch"]
    faults: dict[str, FaultNote] = {}

    def run_in(envs: list[str]) -> list[CellResult]:
        targets = exposed + names if scenario.target and target else []
        request = Request(config, [selector], targets, envs, gated=False, with_naive=not target)
        ran = run_quietly(request, project if target else _without_targets(project), catalogue)
        faults.update(ran.faults)
        return ran.cells

    cells = run_in([env] if env else [])
    shown = any(cell.fault in scenario.faults[:1] for cell in cells)
    could_not = not scenario.target or any(cell.outcome == "skip" for cell in cells)
    own_choice = env or target in project.config.targets or scenario.model
    if scenario.environments and could_not and not (shown or own_choice):
        failed_here = any(cell.outcome == "fail" for cell in cells)
        ready = run_in(list(scenario.environments))
        cells = [*cells, *ready] if failed_here else ready
    if scenario.target:
        before = [cell for cell in cells if cell.target in exposed]
    else:
        cells = [cell for cell in cells if cell.outcome != "skip"] or cells
        before = [cell for cell in cells if cell.outcome != "pass"]
    after = [cell for cell in cells if cell not in before]
    headings = ("The fault", "With the guards on" if scenario.target else "Without the fault")
    sides = dict(zip(headings, (before, after), strict=True))
    return Demonstration(scenario.description, sides, faults, *_conclude(before, after))


def standalone_script(selector: str, target: str | None, config: Path | None) -> bytes:
    """Return the script for this target if it has its own, else the variant's, else the first."""
    project = load_project(config)
    catalogue = load_catalogue(project.config.plugins, project.root)
    select(project, catalogue, Axes(scenarios=[selector], targets=[target] if target else []))
    name, variant = split_selector(selector)
    scripts = catalogue.scenarios[name].standalone
    script = next(iter(scripts.values()), None) if variant is None else scripts.get(variant or None)
    if script is None:
        raise UsageError(f"{selector} has no standalone script. Run it without --export.")
    return scripts.get(target.removesuffix(NAIVE) if target else "", script).read_bytes()


def _without_targets(project: Project) -> Project:
    return replace(project, config=project.config.model_copy(update={"targets": {}}))


def _conclude(before: list[CellResult], after: list[CellResult]) -> tuple[str, int]:
    exposed, guarded = {cell.outcome for cell in before}, {cell.outcome for cell in after}
    if "fail" in guarded:
        return "The guarded target did not survive.", RED
    if "fail" not in exposed and ("error" in exposed | guarded or "pass" not in exposed | guarded):
        return "It could not be shown here, for the reason above.", INCOMPLETE
    if "fail" not in exposed:
        return "Nothing failed: this does no harm here.", GREEN
    passed = [cell for cell in after if cell.outcome == "pass"]
    survived = ", and the guarded target survived it" if any(c.target for c in passed) else ""
    return f"The fault was reproduced{survived}.", GREEN
