"""Rows that reach the loss with another row's label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from reprogate import Detector, Finding, Recording, Skip, Summary, events
from reprogate_repros.flow import labels
from reprogate_repros.flow.labels import AGREES, Pairing
from reprogate_repros.flow.metrics import TAGS
from reprogate_repros.flow.run import Run

_MOST_MODELS = 12  # the last ones: a search trains many alike


def misaligned(recording: Recording) -> Iterator[Finding | Summary]:
    run = recording.derive(Run)
    models = run.trained()[-_MOST_MODELS:]
    for model in reversed(models):
        yield from _judge(run, run.pairings(model), model.task, "training", model.first.stack)
    for each in run.latest(run.evaluations):
        if each.labels_from == "loss" and each.labels:
            labelled = zip(each.rows, each.labels)
            paired = labels.pairings(run.files, run.reading(each.rows), labelled, each.task)
            yield from _judge(run, paired, each.task, "evaluation", each.first.stack)
    checked = next(filter(None, map(run.numbering, reversed(models))), None)
    if checked:
        count = len(checked.pairs)
        unit = "tokens" if models[-1].task == TAGS else "rows"
        yield Summary("labels", [f"{count:,} {unit} compared with their file"], {"compared": count})
    elif all(label is None for model in models for label in model.labels[:1]):
        raise Skip("the labels that the loss got were not seen")
    elif not any(each.columns for each in recording.data):
        raise Skip("no file of labelled rows was read, of at most 50 MB")
    elif not any(run.reading(model.rows).samples for model in models):
        raise Skip("neither a tokenizer nor a vocabulary was seen, so the rows' texts are unknown")
    else:
        raise Skip("the training rows and their labels were not found in the files that were read")


def _judge(
    run: Run, pairings: Sequence[Pairing], task: str, when: str, stack: events.Stack
) -> Iterator[Finding]:
    """Labels that no column explains may be computed, unless they are one's values, reordered."""
    if not pairings or _agrees(pairings[0], task):
        return
    for pairing in sorted(pairings, key=lambda each: each.column):
        if pairing.has_same_shares():
            numbering = pairing.numbering
            wrong = sum(numbering[value] != label for value, label in pairing.pairs)
            if len(set(numbering.values())) < len(numbering):  # several classes got one number
                wrong = max(wrong, _fewest_wrong(pairing))
            unit = "tokens" if task == TAGS else "rows"
            evidence = (
                f"in {when}, at least {wrong:,} {unit} of {len(pairing.pairs):,} had another label "
                "than their file gives them"
            )
            message = "rows reach the loss with the labels of other rows"
            yield run.recording.finding("labels-misaligned", message, evidence, stack)
            return


def _agrees(pairing: Pairing, task: str) -> bool:
    """Under a class that is nearly every row's, shuffled labels agree too. So each must agree."""
    values = [value for value, _ in pairing.pairs]
    commonest = max(set(values), key=values.count) if len(set(values)) < 200 else None
    rest = [pair for pair in pairing.pairs if pair[0] != commonest]
    numbering = pairing.numbering
    if pairing.agreement < AGREES or len(rest) < 2 * labels.FEWEST_PAIRS:
        return pairing.agreement >= AGREES
    own = numbering.get(commonest or "")
    is_spread = sum(label != own for value, label in pairing.pairs if value == commonest)
    return is_spread < 0.3 * sum(label != own for _, label in pairing.pairs) or not is_spread


def _fewest_wrong(pairing: Pairing) -> int:
    """Count the rows that are wrong under the best numbering that keeps the classes apart."""
    values, numbers, right = set(), set(), 0
    for (value, number), count in Counter(pairing.pairs).most_common():
        if value not in values and number not in numbers:
            values.add(value)
            numbers.add(number)
            right += count
    return len(pairing.pairs) - right


ALIGNMENT = Detector("label-alignment", misaligned, order=2, stage="labels", whole_run=True)
