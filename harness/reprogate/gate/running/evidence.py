"""Holding a user's target to its control: only that shows whether it learns from its rows."""

from reprogate.api.cell import STEPS
from reprogate.api.stops import Fail
from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.results import CellResult
from reprogate.runtime.protocol import Answer


def met_leftovers(answer: Answer, control: Answer) -> bool:
    """Say whether a cell could see something that the control found an earlier run to have left."""
    return bool({*control.get("leftovers", ())} - {*answer.get("leftovers", ())})


def require_evidence(cell: CellResult, answer: Answer, control: Answer) -> None:
    """Take back the pass of a cell whose control is not in the plan, and does not pass."""
    if control["outcome"] == "pass":
        steps = control.get("metrics", {}).get(STEPS)
        cell.metrics |= {STEPS: steps} if steps and not cell.shows_training else {}
        return
    # A program may be unable to run on the control's rows, and still learn from the cell's.
    could_not_run = control.get("kind") != Fail.kind
    if not (could_not_run and cell.shows_training and not answer.get("others")):
        cell.outcome = "error"
        cell.message = (
            f"it passed, but nothing shows that {cell.target} learns from its rows, since "
            f"{CONTROL} does not pass: {control['message']}"
        )
