"""The control. A target that fails here says nothing by failing or refusing elsewhere."""

from reprogate import Cell, scenario
from reprogate_repros.targets import READY


@scenario("clean-training", faults=["fails-on-clean-data", "not-learning"], environments=READY)
def clean_training(cell: Cell) -> str:
    """Nothing is wrong with the data: the model must learn."""
    return cell.judge(cell.trial())
