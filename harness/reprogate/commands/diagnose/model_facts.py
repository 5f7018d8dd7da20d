"""Sharpening a diagnosis with what the observer saw of the model, its labels and its token ids."""

from collections.abc import Mapping
from typing import Any

from reprogate.api.fault import Fault
from reprogate.api.findings import Finding
from reprogate.causes.report import Facts
from reprogate.commands.diagnose.observed_run import Notes

_LABELS, _HEAD = "label-out-of-range", "head-size-mismatch"
_TOKENS, _LENGTH = "token-out-of-range", "sequence-too-long"
_ROWS_A_CLASS = 8  # after this many, a class that has not come is taken to be absent


def sharpen(
    diagnoses: list[Finding], notes: Notes, classes: int | None, faults: Mapping[str, Fault]
) -> list[Finding]:
    """``classes`` is the number in the command's data, where that is known."""
    model = notes.get("model", {})
    for diagnosis in diagnoses:
        if diagnosis.fault in (_LABELS, _HEAD, "wrong-model-head", "labels-became-floats"):
            diagnosis.facts |= model
    for name, rivals in (("labels", (_LABELS, _HEAD)), ("ids", (_TOKENS, _LENGTH))):
        vague = [
            each for each in diagnoses if each.fault in rivals or faults[str(each.fault)].symptom
        ]
        if name in notes and vague:
            seen = notes[name]
            found = _labels(seen, classes, model) if name == "labels" else _ids(seen)
            fault, evidence, facts, fix = found
            old = next((each for each in vague if each.fault == fault), None)
            new = Finding(
                fault=fault,
                message="",
                confidence="likely",
                evidence=[*vague[0].evidence[-1:], evidence],
                lines=[],
                facts=vague[0].facts | facts | model,
                cause=old.cause
                if old and not fix
                else faults[fault].cause.partition(". ")[0].rstrip(".") + ".",
                fix=fix or faults[fault].fix,
                next=old.next if old else [],
                where=vague[0].where,
            )
            return [new, *(each for each in diagnoses if each.fault not in rivals)]
    return diagnoses


def _labels(
    seen: Mapping[str, int], classes: int | None, model: Mapping[str, Any]
) -> tuple[str, str, Facts, str | None]:
    lowest, highest, outputs = seen["lowest"], seen["highest"], seen["outputs"]
    evidence = f"the loss got labels from {lowest} to {highest}, and scores for {outputs} classes"
    facts: Facts = {"lowest_label": lowest, "highest_label": highest, "outputs": outputs}
    facts |= {"classes": classes} if classes else {}
    settled = seen["rows"] >= _ROWS_A_CLASS * (highest + 1)
    from_one = "Subtract 1 from each label: they run from 1, and the loss counts from 0."

    def resize(count: int) -> str:
        if "num_labels" in model:
            return f"Set num_labels={count} where the model is built."
        return f"Give the model's last layer {count} outputs (num_labels={count})."

    if lowest < 0 or (classes and highest > classes):
        return _LABELS, evidence, facts, None
    if classes and classes <= outputs:  # the head is large enough, so the numbering is at fault
        return _LABELS, evidence, facts, from_one if lowest > 0 else None
    if classes:
        numbering = f" {from_one}" if highest == classes and lowest > 0 else ""
        if highest < classes or numbering:
            return _HEAD, evidence, facts, resize(classes) + numbering
        return _LABELS, evidence, facts, None
    if lowest == 1 and highest == outputs:
        doubt = f" If there is a class 0 as well: {resize(highest + 1)}"
        return _LABELS, evidence, facts, from_one + doubt * (not settled)
    if settled and seen["distinct"] < highest:  # such as 0, 1 and 99
        return _LABELS, evidence, facts, None
    if highest > _ROWS_A_CLASS * max(seen["distinct"], outputs) * 8:
        return _LABELS, evidence, facts, None
    more = "" if seen["distinct"] > highest else " Take more if later rows have higher labels."
    return _HEAD, evidence, facts, resize(highest + 1) + more


def _ids(seen: Mapping[str, Any]) -> tuple[str, str, Facts, str | None]:
    name, index, limit = seen["embedding"] or "an embedding", seen["index"], seen["limit"]
    evidence = f"{name} has {limit:,} rows, and was asked for row {index:,}"
    facts: Facts = {"embedding": name, "index": index, "limit": limit}
    if seen["positions"]:
        return _LENGTH, evidence, facts, None
    return _TOKENS, evidence, facts, None
