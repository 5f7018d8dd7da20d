"""Turning a worker's answer into a cell's result: with a signature that may be committed."""

from reprogate.api.findings import Where
from reprogate.api.generated import generated_trial
from reprogate.causes.signature import signature
from reprogate.gate.running.loading import Run
from reprogate.output.privacy.private_rows import PrivateRows
from reprogate.output.privacy.quotations import Quotations
from reprogate.output.privacy.signatures import private_signature
from reprogate.project.stored.cell_key import CellKey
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
