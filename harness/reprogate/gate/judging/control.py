"""Using the control, ``clean-training``, to tell a scenario's fault from the target's own."""

from collections.abc import Sequence

from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.results import CellResult


def share_control_faults(cells: Sequence[CellResult]) -> None:
    """Give the control's fault to cells that fail as it does: poisoned rows were not the cause."""
    controls = {c.key.setup: c for c in cells if c.scenario == CONTROL and c.signature}
    for cell in cells:
        control = controls.get(cell.key.setup)
        if control is not None and cell.signature == control.signature:
            cell.fault, cell.provoked = control.fault, control.provoked
