"""An id that means one class in training, and another in scoring or in the program's answers."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from reprogate import Detector, Finding, Recording, Skip, events
from reprogate_repros.flow import metrics
from reprogate_repros.flow.evaluations import Evaluation
from reprogate_repros.flow.labels import AGREES
from reprogate_repros.flow.metrics import SINGLE, TAGS
from reprogate_repros.flow.run import Run
from reprogate_repros.flow.texts import Output

_FEWEST_IN_ORDER = 8  # fewer names could follow the predictions by chance
_FEWEST_OF_A_CLASS = 3
_MOST_ROWS, _MOST_LINES = 200, 5000
_GAIN, _SURE = 0.25, 4  # in accuracy, and in standard deviations, from renaming the predictions

_Swap = tuple[str, events.Stack]  # the evidence, and its place


def swapped(recording: Recording) -> Iterator[Finding]:
    run = recording.derive(Run)
    evaluations = [each for each in run.latest(run.answered()) if each.task in (SINGLE, TAGS)]
    is_checked = False
    for each in reversed(evaluations):
        trained = run.numbering(each.model)
        numbering = trained.numbering if trained and each.task == SINGLE else {}
        if numbering and len(set(numbering.values())) < min(
            len(numbering), len(set(each.labels or ()))
        ):
            numbering = {}  # training merged classes that scoring keeps apart, which is no swap
        is_checked |= bool(numbering or each.labels)
        found = [
            *_in_labels(each, numbering),
            *_in_report(run, each, numbering),
            *_in_answers(run, each, numbering),
            *_in_score(run, each, numbering),
            *_by_confusion(each),
        ]
        for evidence, stack in found:
            message = "an id means one class in training, and another afterwards"
            yield recording.finding("classes-swapped", message, evidence, stack)
    if not evaluations:
        raise Skip("the model gives no single class for a row or a token")
    if not is_checked:
        raise Skip("neither the classes' names nor the evaluated rows' labels were seen")


def _in_labels(evaluation: Evaluation, numbering: dict[str, Any]) -> Iterator[_Swap]:
    """The evaluated rows' labels follow their file, but by another numbering."""
    labelled = zip(evaluation.values, evaluation.labels or ())
    pairs = [
        (value, label) for value, label in labelled if value in numbering and isinstance(label, int)
    ]
    if not pairs or metrics.determination(pairs)[0] < AGREES:
        return
    counts = Counter(pairs)
    for value, label in metrics.usual(pairs).items():
        if label != numbering[value] and counts[value, label] >= _FEWEST_OF_A_CLASS:
            evidence = f"the class {value!r} is {_id(numbering[value])} in training"
            evidence += f", and {_id(label)} in scoring"
            right = evaluation.own and metrics.flattened(
                SINGLE, evaluation.own, evaluation.predictions or ()
            )
            if right:
                value_then = metrics.values_of(SINGLE, right)["accuracy", ""][0]
                evidence += (
                    f"; accuracy is {evaluation.headline():.3f}, and would be {value_then:.3f}"
                )
            is_metrics = evaluation.labels_from == "metric"
            yield evidence, (evaluation.metric_calls[0] if is_metrics else evaluation.first).stack
            return


def _id(label: int) -> str:
    return f"index {label}" if abs(label) < 10_000 else "a name"


def _in_report(run: Run, evaluation: Evaluation, numbering: dict[str, Any]) -> Iterator[_Swap]:
    """A report's ``target_names`` are the file's classes, in another order."""
    by_digest = {run.recording.digests.name(value): value for value in numbering}
    for call in evaluation.metric_calls:
        for number, digest in call.names if call.predictions == evaluation.predictions else ():
            value = by_digest.get(digest)
            if value is not None and numbering[value] != number:
                evidence = f"the class {value!r} is {_id(numbering[value])} in training"
                yield f"{evidence}, and index {number} in the report's target_names", call.stack
                return


def _in_answers(run: Run, evaluation: Evaluation, numbering: dict[str, Any]) -> Iterator[_Swap]:
    """The program writes a class's name for each prediction, and not the one that training had."""
    names = {value.casefold(): value for value in numbering if re.search(r"[^\W\d_]", value)}
    if len(names) < len(numbering) or len(set(numbering.values())) < max(len(names), 2):
        return
    longest_first = sorted(names, key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])")
    expected = {number: value.casefold() for value, number in numbering.items()}
    for output in run.texts.outputs:
        written = output.written
        if written and (
            written.process != evaluation.first.process or not _is_after(written, run, evaluation)
        ):
            continue
        named = [pattern.findall(line.casefold()) for line in output.lines[-_MOST_LINES:]]
        answers = _beside_texts(run, evaluation, output, named) or _in_order(evaluation, named)
        for number, name, count in _wrong_names(evaluation, answers, expected):
            evidence = (
                f"{_id(number)} is {names[expected[number]]!r} in training, and the program "
                f"answers {names[name]!r} for it in {count:,} rows"
            )
            yield evidence, evaluation.first.stack
            return


def _is_after(written: events.Written, run: Run, evaluation: Evaluation) -> bool:
    """A file may be opened before the loop that predicts, but not before training."""
    return not evaluation.model or written.at >= evaluation.model.checkpoints[0].at


def _beside_texts(
    run: Run, evaluation: Evaluation, output: Output, named: Sequence[list[str]]
) -> dict[int, list[str]]:
    """Find the names on the line that quotes each row, or on the lines just below it."""
    reading = run.reading(evaluation.rows)
    words = [set(run.recording.digests.words(line)) for line in output.lines[-_MOST_LINES:]]
    places = {}
    for at, row in enumerate(evaluation.rows[:_MOST_ROWS]):
        sample = reading.samples.get(row)
        own = set(sample.words or sample.known) if sample else set()
        found = [n for n, line in enumerate(words) if len(own) > 2 and own <= line]
        if len(found) == 1:
            places[at] = found[0]
    answers, quoting = {}, set(places.values())
    for at, line in places.items():
        below = itertools.takewhile(lambda n: n not in quoting, range(line + 1, line + 4))
        answers[at] = [name for n in (line, *below) if n < len(named) for name in named[n]]
    return answers if len(answers) >= min(len(evaluation.rows), _MOST_ROWS) / 3 else {}


def _in_order(evaluation: Evaluation, named: Sequence[list[str]]) -> dict[int, list[str]]:
    """Without the texts, go by a run of as many lines with a name as there are rows."""
    count = len(evaluation.rows)
    runs = [list(run) for has, run in itertools.groupby(named, key=bool) if has]
    lines = [each for each in named if each]
    for candidate in [*runs, lines, [[name] for line in lines for name in line]]:
        if (
            len(candidate) == count >= _FEWEST_IN_ORDER
            and len(set(evaluation.predictions or ())) > 1
        ):
            return dict(enumerate(candidate))
    return {}


def _wrong_names(
    evaluation: Evaluation, answers: dict[int, list[str]], expected: dict[Any, str]
) -> Iterator[tuple[int, str, int]]:
    """Yield each id that always comes with one name, and seldom with its own."""
    predictions, values = evaluation.predictions or [], evaluation.values
    answers = {at: names for at, names in answers.items() if names}
    if values and all(
        set(names) == {(values[at] or names[0]).casefold()} for at, names in answers.items()
    ):
        return  # these are the true labels
    lines: dict[int, list[set[str]]] = {}
    for at, names in answers.items():
        lines.setdefault(predictions[at], []).append(set(names))
    constant = {number: set.intersection(*sets) for number, sets in lines.items()}
    is_one_to_one = len(set().union(*constant.values())) >= len(constant)
    if len(answers) < 2 or not (all(constant.values()) and is_one_to_one):
        return
    wrong = [n for n, names in constant.items() if n in expected and expected[n] not in names]
    if sum(len(lines[number]) for number in wrong) >= 2:
        number = max(wrong, key=lambda each: len(lines[each]))
        yield number, min(constant[number]), len(lines[number])


def _in_score(run: Run, evaluation: Evaluation, numbering: dict[str, Any]) -> Iterator[_Swap]:
    """Its labels were not seen, and the accuracy that it reports is that of another usual order."""
    if evaluation.labels or evaluation.claims or evaluation.task != SINGLE or not evaluation.own:
        return
    values = [each for each in evaluation.values if each]
    orders = [list(dict.fromkeys(values)), sorted(numbering), sorted(numbering, reverse=True)]
    for file in run.files.files:
        orders += [[v for v in dict.fromkeys(c) if v in numbering] for c in file.columns[:1]]
    placed = {claim for each in run.evaluations for claim in each.claims}
    claims = [c for c in run.claims if c.metric == "accuracy" and c not in placed]
    right = evaluation.headline() or 0.0
    for order in orders:
        answers = map(dict(enumerate(order)).get, evaluation.predictions or ())
        value = sum(a == b for a, b in zip(answers, evaluation.values) if b) / len(values)
        for claim in claims if value < right - 0.1 else ():
            if claim.is_plain and claim.split != "train" and claim.equals(value, evaluation.slack):
                evidence = (
                    f"the accuracy of {claim.written} is what another order of the classes gives; "
                    f"in training's order it is {right:.3f}"
                )
                yield evidence, evaluation.first.stack
                return


def _by_confusion(evaluation: Evaluation) -> Iterator[_Swap]:
    """With no names to go by: the predictions are right once they are renamed."""
    pairs = evaluation.pairs() if evaluation.labels and not evaluation.own else []
    renaming: dict[Any, Any] = {}
    for (label, given), _ in Counter(pairs).most_common():
        if given not in renaming and label not in renaming.values():
            renaming[given] = label
    renamed = [(label, renaming.get(given)) for label, given in pairs]
    now, then = (sum(a == b for a, b in each) / (len(each) or 1) for each in (pairs, renamed))
    commonest = max(Counter(label for label, _ in pairs).values(), default=0) / (len(pairs) or 1)
    if then >= max(now + _GAIN, commonest + 0.1) and metrics.above_chance(renamed) >= _SURE:
        evidence = f"accuracy is {now:.3f}, and {then:.3f} once the predicted classes are renamed"
        if len(pairs) >= 8 * len(renaming):
            yield evidence, evaluation.first.stack


NUMBERING = Detector(
    "class-numbering",
    swapped,
    order=3,
    stage="labels",
    explained_by=["labels-misaligned"],
    whole_run=True,
)
