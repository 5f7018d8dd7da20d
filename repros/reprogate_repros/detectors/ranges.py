"""Which of several faults lies behind an index that is out of range. The error is the same."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from reprogate import Detector, Finding, Recording, events

_LABELS, _HEAD = "label-out-of-range", "head-size-mismatch"
_TOKENS, _LENGTH = "token-out-of-range", "sequence-too-long"
_ON_A_GPU = "cuda-async-error"
_ROWS_A_CLASS = 8  # after this many, a class that has not come is taken to be absent
_FROM_ONE = "Subtract 1 from each label: they run from 1, and the loss counts from 0."
_POSITIONS = re.compile(r"position|^(?:wpe|pos|pos_?(?:emb|enc|table)\w*)$")


def labels(recording: Recording) -> Iterator[Finding]:
    seen = list(recording.events(events.LabelsOutOfRange))
    vague = [each for each in recording.suspects if each.fault in (_LABELS, _HEAD, _ON_A_GPU)]
    if not (seen and vague):
        return
    last, classes = seen[-1], recording.classes
    is_pretrained = any("num_labels" in each.model for each in recording.events(events.Crashed))
    fault, fix = _blame_labels(last, classes, is_pretrained)
    evidence = (
        f"the loss got labels from {last.lowest} to {last.highest}, "
        f"and scores for {last.outputs} classes"
    )
    facts = {"lowest_label": last.lowest, "highest_label": last.highest, "outputs": last.outputs}
    if classes:
        facts["classes"] = classes
    finding = _sharpened(vague[0], fault, evidence, facts, fix)
    if fault == _LABELS and fix:
        finding.cause = "A label is none of the classes that the loss knows, 0 to classes - 1."
    yield finding


def _blame_labels(
    seen: events.LabelsOutOfRange, classes: int | None, is_pretrained: bool
) -> tuple[str, str]:
    """Return the fault, and a fix if there is a more exact one than the fault's own."""

    def resize(count: int) -> str:
        if is_pretrained:
            return f"Set num_labels={count} where the model is built."
        return f"Give the model's last layer {count} outputs (num_labels={count})."

    lowest, highest, outputs = seen.lowest, seen.highest, seen.outputs
    has_seen_all = seen.rows >= _ROWS_A_CLASS * (highest + 1)
    if lowest < 0 or (classes and highest > classes):
        return _LABELS, ""
    if classes and classes <= outputs:  # the head is large enough, so the numbering is at fault
        return _LABELS, _FROM_ONE if lowest > 0 else ""
    if classes and highest < classes:
        return _HEAD, resize(classes)
    if classes:
        return (_HEAD, f"{resize(classes)} {_FROM_ONE}") if lowest > 0 else (_LABELS, "")
    if lowest == 1 and highest == outputs:
        doubt = f" If there is a class 0 as well: {resize(highest + 1)}"
        return _LABELS, _FROM_ONE if has_seen_all else _FROM_ONE + doubt
    if not seen.in_training:  # a class that only the evaluation rows have
        return _LABELS, ""
    if has_seen_all and seen.distinct < highest:  # such as 0, 1 and 99
        return _LABELS, ""
    if highest > _ROWS_A_CLASS**2 * max(seen.distinct, outputs):
        return _LABELS, ""
    more = "" if seen.distinct > highest else " Take more if later rows have higher labels."
    return _HEAD, resize(highest + 1) + more


def ids(recording: Recording) -> Iterator[Finding]:
    seen = list(recording.events(events.IdOutOfRange))
    vague = [each for each in recording.suspects if each.fault in (_TOKENS, _LENGTH, _ON_A_GPU)]
    if not (seen and vague):
        return
    last = seen[-1]
    name = last.embedding or "an embedding"
    evidence = f"{name} has {last.limit:,} rows, and was asked for row {last.index:,}"
    facts = {"embedding": name, "index": last.index, "limit": last.limit}
    is_position = last.counts_up or _POSITIONS.search(name.rpartition(".")[2])
    yield _sharpened(vague[0], _LENGTH if is_position else _TOKENS, evidence, facts, "")


def _sharpened(
    vague: Finding, fault: str, evidence: str, facts: Mapping[str, object], fix: str
) -> Finding:
    known: dict[str, Any] = {**vague.facts, **facts}
    return Finding(fault, evidence, fix, evidence=[*vague.evidence[-1:], evidence], facts=known)


LABEL_RANGE = Detector("label-range", labels, after="failure")
ID_RANGE = Detector("id-range", ids, after="failure")
