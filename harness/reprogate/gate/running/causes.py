"""Deciding which fault a failed cell shows, on evidence alone.

Some evidence stands by itself: what the observer saw, or an error that only one fault gives. The
rest, such as a NaN loss or a crash, points to a scenario's fault only if the same target passes the
control, where nothing is provoked.
"""

from collections.abc import Callable

from reprogate.api.stops import Fail
from reprogate.causes.blame import blame, blame_provoked, has_patterns
from reprogate.project.plugins import Catalogue
from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.results import CellResult
from reprogate.runtime.protocol import Answer


def explain_failure(
    cell: CellResult, answer: Answer, catalogue: Catalogue, control_passes: Callable[[], bool]
) -> None:
    """Set a failed cell's fault or, where nothing names one, say what was provoked."""
    faults, scenario = catalogue.faults, catalogue.scenarios[cell.scenario]
    if answer.get("fault") in faults:
        cell.fault = answer["fault"]
        return
    message, suspect = answer["message"], answer.get("suspect")
    # A signal says little, so a hint such as the out-of-memory killer's SIGKILL is enough.
    anywhere = blame(message, faults, with_hints=message.startswith("killed by"))
    provoked = [faults[name] for name in (suspect, *scenario.faults) if name and name in faults]
    here = blame_provoked(message, provoked) or anywhere
    if here is None and provoked:
        crashed = suspect in faults and answer["kind"] == "signal"
        # A fault with no patterns has only its scenario to name it.
        own_check = bool(suspect or cell.target) or answer["kind"] == Fail.kind
        if crashed or (own_check and not has_patterns(provoked[0])):
            here = provoked[0].id
    has_control = cell.target is not None and cell.scenario != CONTROL and not scenario.model
    undecided = has_control and (here is None or here != anywhere)
    broken_anyway = undecided and not control_passes()
    cell.fault = anywhere if broken_anyway else here
    if cell.fault is None:
        control = f" But {CONTROL} does not pass either: mend that first." * broken_anyway
        cell.provoked = (scenario.description or scenario.id) + control
