"""One class a row. Its label is the class's name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from reprogate.api import evidence, predictions
from reprogate.api.generated import Words, generated_trial
from reprogate.api.intake import MISSING, Intake
from reprogate.api.predictions import Answer
from reprogate.api.tasks.base import Task
from reprogate.api.trial import Layout, Row, Trial


class SingleLabel(Task):
    name, metric, metric_name = "single-label", "accuracy", "accuracy"
    trivial_rule = "always the commonest class"
    formats = (*Task.formats, "fasttext")
    one_class_a_row = fits_one_hot = True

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
        return intake.prepare(own, whole, self.generate)

    def names(self, label: str | None) -> list[str]:
        return [] if label is None else [label]

    def fit(self, rows: Sequence[Row], classes: Sequence[str], intake: Intake) -> Sequence[Row]:
        return intake.keep_type(rows, classes)

    def examples(self, trial: Trial) -> list[str]:
        return trial.classes

    def order(self, classes: Sequence[str], intake: Intake) -> list[str]:
        return intake.order(classes)

    def answer(self, row: Row, classes: Sequence[str], intake: Intake) -> Any:
        if (row.label and row.label.strip()) in MISSING:
            return None
        return int(str(row.label)) if intake.numeric else row.label

    def cell(self, row: Row, classes: Sequence[str], intake: Intake) -> str | None:
        return row.label

    def read(
        self, given: Sequence[Any], layout: Layout, classes: Sequence[str], intake: Intake
    ) -> list[Answer]:
        return predictions.read_answers(given, layout, classes, intake)

    def measure(self, answers: Sequence[Answer]) -> Mapping[str, float]:
        return {
            "accuracy": predictions.accuracy(answers),
            "macro_accuracy": predictions.macro_accuracy(answers),
            "macro_f1": predictions.macro_f1(answers),
        }

    def trivial(self, train: Sequence[Row], eval: Sequence[Row]) -> list[str]:
        return [str(Counter(row.label for row in train).most_common(1)[0][0])] * len(eval)

    def check(self, answers: Sequence[Answer], clean: Sequence[Answer] | None) -> None:
        predictions.check_not_constant(answers)
        predictions.check_no_class_lost(answers, clean)
        if clean is not None:  # a scenario may have renamed a class, so rows go by their texts
            was_right = {each.row.text: each.right for each in clean}
            answers = [each for each in answers if each.row.text in was_right]
            clean = [Answer(row, str(row.label) * was_right[row.text]) for row, _ in answers]
        super().check(answers, clean)

    def credit(self, answers: Sequence[Answer]) -> list[float]:
        return [answer.right for answer in answers]

    def fault_in(self, answers: Sequence[Answer]) -> str | None:
        return "classes-swapped" if evidence.classes_are_swapped(answers) else None
