"""The control: training on clean data. If a target fails it, its other outcomes mean nothing."""

from reprogate import Cell, scenario
from reprogate_repros.targets import EVERY_TASK, READY


@scenario(
    "clean-training",
    faults=["fails-on-clean-data", "not-learning", "training-rows-ignored", "non-finite-loss"],
    environments=READY,
    tasks=EVERY_TASK,
)
def clean_training(cell: Cell) -> str:
    """Nothing is wrong with the data: the model must learn."""
    return cell.judge_learning()
