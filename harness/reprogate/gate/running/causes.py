"""Deciding which fault a failed cell shows, on evidence alone.

Some evidence stands by itself: what the observer saw, or an error that only one fault gives. The
rest, such as a NaN loss or a crash, points to a scenario's fault only if the same target passes the
control, where nothing is provoked.
"""

from collections.abc import Callable
from functools import partial

from reprogate.api.checks import Survey
from reprogate.api.recording import Process, Recording
from reprogate.api.stops import Fail, Stopped
from reprogate.causes import engine
from reprogate.causes.ranking import fits
from reprogate.project.plugins import Catalogue
from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.results import CellResult
from reprogate.runtime.protocol import Answer


def explain_failure(
    cell: CellResult, answer: Answer, catalogue: Catalogue, control_passes: Callable[[], bool]
) -> None:
    """Set a failed cell's fault or, where nothing names one, say what was provoked."""
    faults, scenario = catalogue.faults, catalogue.scenarios[cell.scenario]
    named = catalogue.fault_found_by(answer.get("fault") or "") or answer.get("fault")
    if named in faults:
        cell.fault = named
        return
    anywhere, suspect = _fault_anywhere(answer, catalogue), answer.get("suspect")
    provoked = [faults[name] for name in (suspect, *scenario.faults) if name and name in faults]
    here = next((fault.id for fault in provoked if fits(fault, answer["message"])), anywhere)
    if here is None and provoked:
        crashed = suspect in faults and answer["kind"] == "signal"
        # A fault with no patterns has only its scenario to name it.
        own_check = bool(suspect or cell.target) or answer["kind"] == Fail.kind
        if crashed or (own_check and not provoked[0].patterns):
            here = provoked[0].id
    has_control = cell.target is not None and cell.scenario != CONTROL and not scenario.model
    undecided = has_control and (here is None or here != anywhere)
    broken_anyway = undecided and not control_passes()
    cell.fault = anywhere if broken_anyway else here
    if cell.fault is None:
        cell.provoked = scenario.description or scenario.id
        if broken_anyway:
            cell.provoked += f" But {CONTROL} does not pass either: fix that first."


def _fault_anywhere(answer: Answer, catalogue: Catalogue) -> str | None:
    """Ask the engine, as ``diagnose`` and ``triage`` do: it knows nothing of the scenario."""
    kind = answer["kind"]
    is_programs_own = kind not in (Fail.kind, "timeout")
    recording = Recording(
        stop=Stopped(answer["message"], kind=kind),
        output=answer.get("log", "") if is_programs_own else "",
        processes=[Process(id, partial(iter, lines)) for id, lines in answer.get("events", ())],
    )
    survey = Survey(None, [], answer.get("versions", {}))
    explanation = engine.explain_failure(recording, catalogue, survey=survey)
    if kind == "signal" and explanation.findings:
        # A signal says little, so a hint such as the out-of-memory killer's SIGKILL is enough.
        first = explanation.findings[0]
        return first.fault if answer["message"] in first.message else explanation.fault
    return explanation.fault
