"""Checking diagnoses against the user's data file or environment."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from pathlib import Path

from reprogate.api.checks import Check
from reprogate.data.options import ReadOptions
from reprogate.triage.diagnosis import Confirmation, Diagnosis

# The findings of `check` that can cause each fault.
_CAUSES = {
    "label-out-of-range": ("missing-label", "label-range", "null-like-label"),
    "missing-label-as-class": ("missing-label", "null-like-label"),
    "label-read-as-missing": ("null-like-label",),
    "empty-text": ("empty-text",),
    "unbatchable-features": ("empty-text", "missing-label"),
    "sequence-too-long": ("long-text",),
    "malformed-row": ("malformed-row", "stray-quote"),
    "too-few-classes": ("single-class",),
    "cuda-async-error": ("missing-label", "empty-text", "label-range", "long-text"),
}
# Without the tokenizer or the model, a file with none of those findings may still cause these.
_STILL_POSSIBLE = {
    "sequence-too-long": "counted in words; tokens are more, so run check with --tokenizer",
    "label-out-of-range": "compare the model's number of classes with the file's",
    "unbatchable-features": "texts of different lengths still need padding",
    "cuda-async-error": "token ids and GPU memory remain",
}
_SEEN_BY_DOCTOR = (
    *("cuda-library-missing", "cuda-library-mismatch", "native-runtime-missing", "cpu-only-build"),
    *("cuda-driver", "cuda-arch-unsupported", "device-ordinal", "package-clash", "numpy-abi"),
    "model-version-unsupported",
)
_ABSENCE_IS_PROOF = ("cuda-library-missing", "cpu-only-build", "cuda-driver", "package-clash")
_MOST_ROWS = 1000


def confirm_with_data(diagnoses: list[Diagnosis], path: Path, options: ReadOptions) -> None:
    from reprogate.checking.inspection import DEFAULT_MAX_TOKENS, Rules, inspect
    from reprogate.data.dataset import read_dataset
    from reprogate.messages.text import counted, row_place

    limits = [limit for each in diagnoses if isinstance(limit := each.facts.get("limit"), int)]
    dataset = read_dataset(path, options)
    inspection = inspect(dataset, Rules(max_tokens=min(limits, default=DEFAULT_MAX_TOKENS)))
    flags = shlex.join([str(path), *options.flags()])
    for diagnosis in (each for each in diagnoses if each.fault in _CAUSES):
        diagnosis.next = [step.replace("FILE", flags) for step in diagnosis.next]
        found = [each for each in inspection.findings if each.id in _CAUSES[diagnosis.fault]]
        if not found:
            # 4294967295 can only be a missing or unseen label, whatever the model's size.
            wrapped = diagnosis.facts.get("target") == 2**32 - 1
            rare = any(each.id == "rare-class" for each in inspection.findings)
            caveat = _STILL_POSSIBLE.get(diagnosis.fault)
            if wrapped:
                caveat = (
                    "a split may leave one of its rare classes out of training" if rare else None
                )
            message = (
                f"no row of {path.name} ({counted(len(inspection.classes), 'class')}) shows it"
            )
            diagnosis.confirmation = Confirmation(
                status="unknown" if caveat else "ruled-out",
                message=f"{message}: {caveat}" if caveat else message,
            )
            continue
        rows = sorted({row + 1 for each in found for row in each.rows.to_pylist()})
        what = "; ".join(f"in {len(each.rows):,}, {each.message}" for each in found)
        first = row_place(rows[0], dataset.table.source.lines([rows[0] - 1])[0])
        diagnosis.confirmation = Confirmation(
            status="confirmed",
            message=f"{counted(len(rows), 'row')} of {path.name}, from row {first}: {what}",
            count=len(rows),
            rows=rows[:_MOST_ROWS],
        )


def confirm_with_doctor(diagnoses: list[Diagnosis], python: Path, checks: Iterable[Check]) -> None:
    from reprogate.doctor.checklist import examine
    from reprogate.doctor.surveying import survey_python

    report = examine(survey_python(python, gpu=0), checks)
    for diagnosis in (each for each in diagnoses if each.fault in _SEEN_BY_DOCTOR):
        same = (
            diagnosis.fault,
            "cuda-library-not-on-path" * (diagnosis.fault == _SEEN_BY_DOCTOR[0]),
        )
        found = [finding for finding in report.findings if finding.fault in same]
        if found:
            message = "; ".join(finding.message for finding in found)
            diagnosis.confirmation = Confirmation(status="confirmed", message=message)
            diagnosis.next = list(dict.fromkeys(finding.fix for finding in found))
        else:
            status = "ruled-out" if diagnosis.fault in _ABSENCE_IS_PROOF else "unknown"
            message = f"doctor finds no sign of it in {python}"
            diagnosis.confirmation = Confirmation.model_validate(
                {"status": status, "message": message}
            )


def reranked(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """What is ruled out goes last, and among mere possibilities a confirmed one goes first."""

    def rank(diagnosis: Diagnosis) -> tuple[bool, bool]:
        status = diagnosis.confirmation.status if diagnosis.confirmation else "unknown"
        return status == "ruled-out", diagnosis.confidence == "possible" and status != "confirmed"

    return (
        sorted(diagnoses, key=rank) if any(each.confirmation for each in diagnoses) else diagnoses
    )
