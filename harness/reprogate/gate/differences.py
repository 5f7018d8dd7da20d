"""The first stage at which a run differs from an earlier one.

Each stage has several aspects, and each yields its name and a sentence if it differs. An aspect
that also differs between two runs of the same code does so by chance, and is never named.
"""

import difflib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from reprogate.api.findings import Where
from reprogate.api.stages import (
    UNKNOWN,
    UNSURE,
    UNUSED,
    Difference,
    Setting,
    Stage,
    Stages,
    split_checks,
)
from reprogate.runtime.packing import NO_CODE
from reprogate.text import counted

_Aspects = Iterator[tuple[str, str]]
_SAID = 3
_OTHER_SCALE = 2.5  # times as large or as small. It is measured on 24 values.
_OTHER_LOSS, _ROUNDING = 0.25, 0.001  # as shares
_NEARBY = 5  # lines that count as one edit
_BY_SEED = ("split", "label ids", "ids", "distinct", "signs", "weights", "loss", "marks")


class Change(NamedTuple):
    stage: Stage
    aspect: str
    sentence: str


def changes(then: Stages, runs: Sequence[Stages]) -> list[Change]:
    """List what differs in each of ``runs``, and is the same among them, in the stages' order."""
    steady = _changes(then, runs[0])
    for other in runs[1:]:
        kept = {each[:2] for each in _changes(then, other)}
        kept -= {each[:2] for each in _changes(runs[0], other)}
        steady = [each for each in steady if each[:2] in kept]
    return steady


def is_like_another_seed(found: Sequence[Change]) -> bool:
    aspects = {each.aspect.partition(":")[0] for each in found}
    return bool(aspects & {"split", "signs"}) and aspects.issubset(_BY_SEED)


def is_repeatable(runs: Sequence[Stages]) -> bool:
    return not any(_changes(runs[0], each) for each in runs[1:])


def first_difference(
    then: Stages, runs: Sequence[Stages], has_same_packages: bool = True
) -> Difference | None:
    found, now = changes(then, runs), runs[0]
    if not found:
        if now.score is None or then.score is None or is_repeatable(runs):
            return None
        unseeded = "it differs from run to run, so an earlier change may be hidden. Seed it"
        found = [Change("predictions", "", f"{_score(then, now)}; {unseeded}")]
    stage, aspect, _ = found[0]
    message = _sentences([each for each in found if each.stage == stage])
    where = now.lines.get(aspect if stage == "files" else stage)
    if stage != "files" and has_same_packages:
        where = _only_edit(then, now) or where
    later = [each for each in found if each.stage != stage]
    if stage == "files" and later:  # a file of settings says little
        message += f"; then, in {later[0].stage}, {later[0].sentence}"
    return Difference(stage, message, where)


def _sentences(found: Sequence[Change]) -> str:
    more = f"; and {len(found) - _SAID} more" if len(found) > _SAID else ""
    return "; ".join(each.sentence for each in found[:_SAID]) + more


def _changes(then: Stages, now: Stages) -> list[Change]:
    has_trained = then.trained and now.trained  # a run that crashed has only its files
    return [
        Change(stage, *aspect)
        for stage, compare in _STAGES.items()
        if has_trained or stage == "files"
        for aspect in compare(then, now)
    ]


def _files(then: Stages, now: Stages) -> _Aspects:
    for key, digest in now.files.items():
        name = now.names.get(key, "a file")
        if key not in then.files:
            yield key, f"it now reads {name}"
        elif digest != then.files[key]:
            yield key, f"{name} has changed"
    if (gone := len(then.files.keys() - now.files.keys())) and now.trained:
        yield "gone", f"it no longer reads {counted(gone, 'file')}"


def _rows(then: Stages, now: Stages) -> _Aspects:
    if then.evaluated and now.evaluated and then.evaluated not in (now.evaluated, *now.evaluations):
        yield (
            "evaluated",
            f"it evaluates {now.evaluated:,} rows in place of {then.evaluated:,} rows",
        )
    pairs = [each for each in zip(then.roles, now.roles, strict=False) if UNSURE not in each]
    pairs = pairs if then.sample == now.sample else []
    moved = sum(old != new and UNUSED not in (old, new) for old, new in pairs)
    lost = sum(old != new and UNUSED in (old, new) for old, new in pairs)
    slack = (then.unplaced + now.unplaced) * len(pairs)
    if lost <= slack + 3 * math.sqrt(slack) or _are_merged(then, now):
        lost = 0
    if _has_other_count(then, now) and not _are_merged(then, now):
        yield "trained", f"it trains on {now.trained:,} rows in place of {then.trained:,} rows"
    if moved or lost:
        share = _percent((moved + lost) / len(pairs))
        yield "split", f"{share} of rows have moved into or out of training or evaluation"
    elif then.sample != now.sample and max(then.unplaced, now.unplaced) < 0.5:
        yield "split", "the rows have other texts"


def _has_other_count(then: Stages, now: Stages) -> bool:
    return abs(then.trained - now.trained) > 0.02 * then.trained


def _are_merged(then: Stages, now: Stages) -> bool:
    """Say whether as many rows were given, and other tokens make more or fewer of them alike."""
    has_same_tokens = _pairs(then, now, "tokens") and not _share(then, now, "tokens")
    return _has_other_count(then, now) and then.given == now.given and not has_same_tokens


def _labels(then: Stages, now: Stages) -> _Aspects:
    if then.classes and now.classes and then.classes != now.classes:
        yield "classes", f"it has {now.classes} classes in place of {then.classes} classes"
    pairs = _pairs(then, now, "labels")
    strays = max(_strays(pairs), _strays([(new, old) for old, new in pairs]))
    if strays:
        yield "groups", f"{_percent(strays / len(pairs))} of rows are now in another class"
    elif share := _share(then, now, "labels"):
        yield "label ids", f"the classes have other ids, for {_percent(share)} of rows"


def _strays(pairs: Sequence[tuple[str, str]]) -> int:
    """Count the rows that part from most of those with the same first value."""
    usual = {first: count for (first, _), count in reversed(Counter(pairs).most_common())}
    return len(pairs) - sum(usual.values())


def _tokens(then: Stages, now: Stages) -> _Aspects:
    if share := _share(then, now, "tokens"):
        yield "ids", f"the tokenizer now gives other ids for {_percent(share)} of rows"
    if now.length and abs(then.length - now.length) > 0.05 * then.length > 0:
        yield "length", f"a row's mean length went from {then.length} to {now.length} tokens"
    if _are_merged(then, now):
        yield (
            "distinct",
            f"they make {now.trained:,} rows distinct, in place of {then.trained:,} rows",
        )
    if abs(then.unknown - now.unknown) > 0.05:
        yield "unknown", f"unknown tokens went from {then.unknown:.0%} to {now.unknown:.0%}"


def _initial_weights(then: Stages, now: Stages) -> _Aspects:
    if then.shapes != now.shapes:
        # A vocabulary that is built from a random split gives another size each time.
        is_large = abs(then.parameters - now.parameters) > 0.1 * then.parameters
        sizes = f"its size went from {then.parameters:,} to {now.parameters:,} parameters"
        yield "shapes", "the model has other layers"
        if is_large:
            yield "parameters", sizes
    if len(then.scales) != len(now.scales):
        yield "matrices", f"its matrices went from {len(then.scales)} to {len(now.scales)}"
        return
    for at, (old, new) in enumerate(zip(then.scales, now.scales, strict=True)):
        if max(old, new) > _OTHER_SCALE * min(old, new):
            name = now.names.get(str(at), "a matrix")
            yield f"scale:{at}", f"the initial size of {name} went from {old:g} to {new:g}"
    signs = zip(split_checks(then.signs), split_checks(now.signs), strict=False)
    for at, (before, after) in enumerate(signs):
        if before != after:
            yield f"signs:{at}", f"{now.names.get(str(at), 'a matrix')} starts from other values"


def _training(then: Stages, now: Stages) -> _Aspects:
    for name in (each for each in now.settings if each in then.settings):
        old, new = then.settings[name], now.settings[name]
        if old != new and "#" in f"{old}{new}":
            yield f"setting:{name}", f"{name} has changed"
        elif old != new:
            yield f"setting:{name}", f"{name} went from {_shown(old)} to {_shown(new)}"
    if then.batches != now.batches:
        yield "batches", f"the number of batches went from {then.batches:,} to {now.batches:,}"
    has_losses = then.loss is not None and now.loss is not None
    old, new = then.loss or 0.0, now.loss or 0.0
    moved = abs(old - new) / (max(abs(old), abs(new)) or 1)
    if moved > _OTHER_LOSS and abs(old - new) > 0.05:
        yield "loss", f"the final loss went from {old:.3g} to {new:.3g}"
    if then.weights != now.weights and (moved > _ROUNDING or not has_losses):
        yield "weights", "training ends with other weights"


def _predictions(then: Stages, now: Stages) -> _Aspects:
    if then.score is not None and now.score is None:
        yield "scored", "no predictions for labelled rows are seen any more"
    elif then.score is not None and (then.score, then.marks) != (now.score, now.marks):
        yield "marks", f"the model's answers have changed: {_score(then, now)}"


def _score(then: Stages, now: Stages) -> str:
    return f"{now.metric} went from {then.score:.3f} to {now.score:.3f}"


_STAGES: dict[Stage, Callable[[Stages, Stages], _Aspects]] = {
    "files": _files,
    "rows": _rows,
    "labels": _labels,
    "tokens": _tokens,
    "initial-weights": _initial_weights,
    "training": _training,
    "predictions": _predictions,
}


def _pairs(then: Stages, now: Stages, field: str) -> list[tuple[str, str]]:
    """Pair the checks of the rows that both runs know."""
    sides = (split_checks(getattr(each, field)) for each in (then, now))
    pairs = [each for each in zip(*sides, strict=False) if UNKNOWN not in each]
    return pairs if then.sample == now.sample else []


def _share(then: Stages, now: Stages, field: str) -> float:
    pairs = _pairs(then, now, field)
    return sum(old != new for old, new in pairs) / (len(pairs) or 1)


def _percent(share: float) -> str:
    return f"{max(share, 0.01):.0%}"


def _shown(value: Setting) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _only_edit(then: Stages, now: Stages) -> Where | None:
    """Return the line that was edited, if the code has changed in only one place."""
    edits = []
    for key, checks in now.code.items():
        old = split_checks(then.code.get(key, ""), len(NO_CODE))
        lines = [
            (n, c) for n, c in enumerate(split_checks(checks, len(NO_CODE)), 1) if c != NO_CODE
        ]
        sides = [c for c in old if c != NO_CODE], [c for _, c in lines]
        matcher = difflib.SequenceMatcher(None, *sides, autojunk=False)
        for kind, _, _, start, _ in matcher.get_opcodes() if lines else ():
            if kind != "equal":
                edits.append(Where(now.names.get(key, ""), lines[min(start, len(lines) - 1)][0]))
    is_one = all(e.file == edits[0].file and e.line - edits[0].line <= _NEARBY for e in edits)
    return edits[0] if edits and is_one else None
