"""One class a row. Its label is the class's name."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from reprogate.api.generated import Words, generated_trial
from reprogate.api.intake import INTEGERS, MISSING, Intake, is_integer
from reprogate.api.stops import Fail
from reprogate.api.tasks import predictions
from reprogate.api.tasks.base import PAIRS, VALIDATION_SHARE, Task
from reprogate.api.tasks.predictions import AnsweredRow, is_number, is_scores, read_number
from reprogate.api.trial import Layout, Row, Trial

_ENOUGH_IN_CLASS = 5


class SingleLabel(Task):
    name, metric, metric_name = "single-label", "accuracy", "accuracy"
    formats = (*Task.formats, "fasttext")
    one_class_a_row = fits_one_hot = True

    @property
    def features(self) -> list[str]:
        """Every target takes this task, so none declares it."""
        return [PAIRS] if self.pairs else []

    def generate(self, labels: Sequence[str], seed: int) -> Trial:
        """In a pair, the telling words are in the first text or in the second, by turns."""
        if not self.pairs:
            return generated_trial(labels, seed)
        words = Words(labels, seed)

        def row(index: int) -> Row:
            turn, at = divmod(index, len(words.labels))
            telling = words.pick(at, 5 + index % 2) + words.pick(None, 1 + index % 3)
            texts = [words.mixed(telling), words.mixed(words.pick(None, 3 + index % 4))]
            return self.row(texts[:: 1 if turn % 2 else -1], words.labels[at])

        return words.trial(row)

    def prepare(
        self, intake: Intake, own: Trial | None, whole: bool
    ) -> tuple[Trial, Sequence[Row]]:
        if intake.labels == INTEGERS and own is None:
            intake = replace(intake, labels=("0", "1", "2"))
        elif intake.labels == INTEGERS and own is not None:
            numbers = all(map(is_integer, own.classes))
            if not (whole and numbers):  # a whole file stays as it is
                ordered = sorted(own.classes, key=int if numbers else str)
                own = _relabelled(own, {name: str(at) for at, name in enumerate(ordered)})
        return super().prepare(intake, own, whole)

    def hold_out(self, rows: Sequence[Row]) -> tuple[Sequence[Row], Sequence[Row]]:
        """Hold out the second row of each class, and a share of the rest."""
        seen: Counter[str | None] = Counter()
        train, validation = [], []
        for row in rows:
            seen[row.label] += 1
            if seen[row.label] % VALIDATION_SHARE == 2:
                validation.append(row)
            else:
                train.append(row)
        return train, validation

    def names(self, label: str | None) -> list[str]:
        return [] if label is None else [label]

    def fit(self, rows: Sequence[Row], classes: Sequence[str], intake: Intake) -> Sequence[Row]:
        """Among integers, turn a poisoned label that is a word into the next unused integer."""
        if not intake.numeric:
            return rows
        unused = str(max(map(int, [*classes, *intake.fixed])) + 1)

        def fits(label: str | None) -> bool:
            bare = label and label.strip()
            return bare in MISSING or is_integer(bare)

        return [row if fits(row.label) else Row(row.text, unused) for row in rows]

    def examples(self, trial: Trial) -> list[str]:
        return trial.classes

    def order(self, classes: Sequence[str], intake: Intake) -> list[str]:
        return list(intake.fixed) or sorted(classes, key=int if intake.numeric else str)

    def answer(self, row: Row, classes: Sequence[str], intake: Intake) -> Any:
        if (row.label and row.label.strip()) in MISSING:
            return None
        return int(str(row.label)) if intake.numeric else row.label

    def labels(
        self, given: Sequence[Any], layout: Layout, classes: Sequence[str], intake: Intake
    ) -> list[str]:
        return as_labels(given, classes, intake)

    def measure(self, answers: Sequence[AnsweredRow]) -> Mapping[str, float]:
        """The macro metrics are means over the classes that have rows."""
        predicted = Counter(answer.predicted for answer in answers)
        recalls, f1s = [], []
        for label, group in _by_class(answers).items():
            right = sum(answer.right for answer in group)
            recalls.append(right / len(group))
            f1s.append(2 * right / (len(group) + predicted[label]))
        return {
            "accuracy": sum(answer.right for answer in answers) / len(answers),
            "macro_accuracy": sum(recalls) / len(recalls),
            "macro_f1": sum(f1s) / len(f1s),
        }

    def check(self, answers: Sequence[AnsweredRow], clean: Sequence[AnsweredRow] | None) -> None:
        predictions.check_not_constant(answers)
        _check_no_class_lost(answers, clean)
        if clean is not None:  # a scenario may have renamed a class, so rows go by their texts
            was_right = {each.row.text: each.right for each in clean}
            answers = [each for each in answers if each.row.text in was_right]
            clean = [
                AnsweredRow(row, str(row.label) if was_right[row.text] else "")
                for row, _ in answers
            ]
        super().check(answers, clean)

    def credit(self, answers: Sequence[AnsweredRow]) -> list[float]:
        return [answer.right for answer in answers]

    def fault_in(self, answers: Sequence[AnsweredRow]) -> str | None:
        return "predicts-renamed-classes" if predictions.classes_are_swapped(answers) else None

    def became_regression(self, trial: Trial, given: Sequence[object] | None) -> bool:
        """Say whether blank labels among integers were followed by predictions that are floats.

        Either some are fractions, or all are NaN because the blanks reached a regression's loss.
        """
        blank = any((row.label or "").strip() in MISSING for row in trial.train_poison)
        if not (blank and given and all(map(is_integer, trial.classes))):
            return False
        single = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in given]
        numbers = [read_number(str(each)) for each in single]
        floats = [each for each in numbers if each is not None]
        fractions = any(math.isfinite(each) and not each.is_integer() for each in floats)
        return len(floats) == len(numbers) and (fractions or all(map(math.isnan, floats)))

    def confusion(self, answers: Sequence[AnsweredRow]) -> list[tuple[str, str, int]]:
        pairs = Counter((str(answer.row.label), answer.predicted) for answer in answers)
        return [(*pair, rows) for pair, rows in sorted(pairs.items())]


def as_labels(given: Sequence[Any], classes: Sequence[str], intake: Intake) -> list[str]:
    """Return one label for each prediction. It need not be one of ``classes``."""
    order, known = SingleLabel().order(classes, intake), set(classes)
    if all(is_scores(each) for each in given):
        if all(len(each) == 1 for each in given):
            given = [each[0] for each in given]
        else:
            return [_highest(each, order, classes, intake) for each in given]
    if all(map(_is_ranking, given)) and len(set(map(len, given))) == 1:
        given = [each[0] for each in given]
    labels = [
        value if isinstance(value, str) and value in known else _as_label(value, order)
        for value in given
    ]
    if known.issuperset(labels) or not all(map(is_number, given)):
        return labels
    if len(order) == 2 and any(0 < each < 1 for each in given):
        if all(0 <= each <= 1 for each in given):  # the probability of the second class
            return [order[int(each > 0.5)] for each in given]
    elif not any(map(read_number, order)) and all(each in range(len(order)) for each in given):
        if intake.fixed:
            return [order[int(each)] for each in given]
        raise predictions.ids_for_names()
    return labels


def _highest(
    scores: Sequence[float], order: Sequence[str], classes: Sequence[str], intake: Intake
) -> str:
    if any(map(math.isnan, scores)):
        raise predictions.nan_scores()
    best = max(range(len(scores)), key=scores.__getitem__)
    # A program that finds its classes in the training file has a score only for those.
    for names in (order, [name for name in order if name in classes]):
        if len(names) == len(scores):
            return names[best]
    if intake.labels == INTEGERS and len(scores) > len(order):
        return str(best)
    raise predictions.wrong_width(len(scores), len(order))


def _is_ranking(value: object) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(type(each) is str for each in value)


def _as_label(value: object, classes: Sequence[str]) -> str:
    """Convert a prediction to the file's own label: readers turn the label ``1`` into 1, or 1.0."""
    if value is None:
        return "nan"
    if isinstance(value, bool):
        return next((name for name in classes if name.lower() == str(value).lower()), str(value))
    if isinstance(value, Real):
        return next((name for name in classes if read_number(name) == value), str(value))
    return str(value)


def _relabelled(trial: Trial, new: Mapping[str | None, str]) -> Trial:
    def relabel(row: Row) -> Row:
        # A label that training lacks must not land on one of the new numbers.
        other = row.label if (row.label or "").strip() in MISSING else str(len(new))
        return Row(row.text, new.get(row.label, other))

    return Trial(**{part: [*map(relabel, rows)] for part, rows in vars(trial).items()})


def _check_no_class_lost(
    answers: Sequence[AnsweredRow], clean: Sequence[AnsweredRow] | None
) -> None:
    """Fail if a class is never predicted that can be learned, as any ``clean`` run shows."""
    was_right = {each.row.text: clean is None or each.right for each in clean or answers}
    answers = [answer for answer in answers if answer.row.text in was_right]
    if clean is not None and len(answers) < predictions.ENOUGH_ROWS:
        return
    predicted = {answer.predicted for answer in answers}
    for label, group in sorted(_by_class(answers).items()):
        learnable = sum(was_right[answer.row.text] for answer in group)
        if label not in predicted and learnable >= max(_ENOUGH_IN_CLASS, len(group) / 2):
            raise Fail(
                f"lost class {label!r}", f"never predicted, though {len(group)} rows have it"
            )


def _by_class(answers: Sequence[AnsweredRow]) -> dict[str, list[AnsweredRow]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[str(answer.row.label)].append(answer)
    return groups
