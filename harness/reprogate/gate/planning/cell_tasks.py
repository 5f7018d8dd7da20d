"""Which task a cell runs: its target's own, the data's, or else its scenario's first."""

from reprogate.api.scenario import Scenario
from reprogate.api.tasks import PLAIN
from reprogate.api.tasks.base import Task
from reprogate.errors import UsageError
from reprogate.project.config.project import Config
from reprogate.project.stored.cell_key import CellKey


def own_tasks(config: Config, chosen: list[str]) -> dict[str, Task]:
    """Give the task of each of the user's own targets: the ``chosen`` ones, or else all."""
    tables = {name: config.targets.get(name) for name in chosen or config.targets}
    return {name: each.rows_task for name, each in tables.items() if each and each.is_program}


def task_of(key: CellKey, scenario: Scenario, config: Config, of_run: Task) -> Task:
    own = own_tasks(config, [key.target or "-"]).get(key.target or "-")
    return own or (of_run if key.data else scenario.first_task)


def follows_run(scenario: Scenario, of_run: Task) -> bool:
    """Say whether a scenario generates its rows for the run's task, and so is named after it."""
    return of_run != PLAIN and scenario.accepts(of_run)


def check_fit(own: dict[str, Task], of_run: Task, source: str) -> None:
    """Refuse rows that a target would misread."""
    for name, task in own.items():
        if task != of_run:
            keys = "`task`" if task.name != of_run.name else "`text_pair`"
            raise UsageError(
                f"{source} is {of_run}, and the target {name} is {task}. Set the target's {keys}, "
                "read the rows otherwise with --task or --text, or choose another --target."
            )
