"""Turning a worker's answer into a cell's result: with a signature that may be committed."""

from collections.abc import Callable
from functools import partial

from reprogate.api.checks import Survey
from reprogate.api.findings import Where
from reprogate.api.generated import generated_trial
from reprogate.api.recording import Process, Recording
from reprogate.api.stops import Fail, Stopped
from reprogate.causes import engine
from reprogate.causes.ranking import fits
from reprogate.causes.signature import signature
from reprogate.gate.loading import Run
from reprogate.output.privacy.private_rows import PrivateRows, Quotations, private_signature
from reprogate.project.plugins import Catalogue
from reprogate.project.stored.cell_key import CONTROL, CellKey
from reprogate.project.stored.predictions import Confusion, Marks
from reprogate.project.stored.results import CellResult
from reprogate.project.stored.signatures import masked
from reprogate.runtime.protocol import Answer
from reprogate.runtime.redaction import redact
from reprogate.text import encodable


class OutcomeReader:
    """Reads the answers of one run, and tells its door what is public in them."""

    def __init__(self, run: Run) -> None:
        self._run, self._door = run, run.door
        own_rows, task = run.tasks.trials.get("whole"), run.tasks.task
        rows = [row for part in vars(own_rows).values() for row in part] if own_rows else []
        texts = (text for row in rows for text in task.texts(row))
        self._door.rows = PrivateRows(texts, task.classes(rows)) if rows else None
        # Generated rows are no secret, but which one an error quotes may change between runs.
        generated = generated_trial()
        self._generated = Quotations(row.text for row in (*generated.train, *generated.eval))

    def read(self, key: CellKey, answer: Answer) -> CellResult:
        run, place = self._run, answer.get("where")
        rows = self._door.rows if key.data else None
        self._door.words.update(answer.get("public_words", ()))
        is_ours = run.catalogue.is_built_in("scenarios", key.scenario)
        is_public = is_ours and not (rows or run.tasks.is_users(key.target))
        if is_public:
            self._door.public_cells.add(key.id)

        def shown(text: str) -> str:
            return redact(text.encode("utf-8", "backslashreplace").decode())

        message, detail = shown(answer.get("message", "")), shown(answer.get("detail", ""))
        cell = CellResult.of(
            key,
            outcome=answer["outcome"],
            message=f"{message} ({detail})" if detail else message,
            log=shown(answer.get("log", "")),
            metrics=answer.get("metrics", {}),
            curves=answer.get("curves", {}),
            predictions=answer.get("inspection", {}).get("predictions", {}),
            seconds=round(answer.get("seconds", 0.0), 3),
        )
        if counted := answer.get("confusion"):
            show_labels = run.project.config.show_labels
            cell.confusion = Confusion.of(answer["classes"], counted, show_labels)
        if marks := answer.get("marks"):
            cell.marks = Marks(rows=marks[0], right=marks[1])
        if cell.outcome == "fail":
            kind, code = answer["kind"], place["source"] if place else ""
            if rows:
                cell.signature, cell.open_checksum = private_signature(kind, message, rows, code)
            else:
                full = signature(kind, message if key.data else self._generated.hide(message))
                cell.signature = full if is_public else masked(full, self._door.hide(full))
            if place:
                cell.where = Where(
                    file=encodable(place["file"]), line=place["line"], cell=place["cell"]
                )
                cell.source_line = redact(encodable(place["source"]))
        return cell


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
