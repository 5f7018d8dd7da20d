"""From a worker's answer to a cell's outcome: its signature, its fault, and nothing private."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from reprogate.api.generated import generated_trial
from reprogate.api.trial import Trial
from reprogate.catalogue.plugins import Catalogue
from reprogate.matrix.cell_key import CellKey
from reprogate.matrix.results import CellResult
from reprogate.messages.blame import blame
from reprogate.messages.redaction import DataRedactor, hide_secrets
from reprogate.messages.signature import signature


class OutcomeReader:
    """Reads the answers of one run. ``own_rows`` is the whole ``--data`` file, if there is one."""

    def __init__(self, catalogue: Catalogue, own_rows: Trial | None) -> None:
        self._catalogue = catalogue
        self._environ = dict(os.environ)
        rows = [*own_rows.train, *own_rows.eval, *own_rows.train_poison] if own_rows else []
        self._private = DataRedactor((row.text for row in rows), (row.label for row in rows))
        # Generated rows are no secret, but which one an error quotes may change between runs.
        generated = generated_trial()
        self._generated = DataRedactor(row.text for row in (*generated.train, *generated.eval))

    def read(self, key: CellKey, answer: Mapping[str, Any]) -> CellResult:
        def shown(field: str) -> str:
            text = answer.get(field, "").encode("utf-8", "backslashreplace").decode()
            text = hide_secrets(text, self._environ) if text else text
            return self._private.hide(text) if key.data else text

        message, detail = shown("message"), shown("detail")
        cell = CellResult.of(
            key,
            outcome=answer["outcome"],
            message=f"{message} ({detail})" if detail else message,
            log=shown("log"),
            metrics=answer.get("metrics", {}),
            curves=answer.get("curves", {}),
            seconds=round(answer.get("seconds", 0.0), 3),
        )
        if cell.outcome == "fail":
            steady = message if key.data else self._generated.hide(message)
            cell.signature = signature(answer["kind"], steady)
            declared = self._catalogue.scenarios[key.scenario].faults
            cell.fault = blame(
                answer["message"], declared, answer.get("suspect"), self._catalogue.faults
            )
        return cell
