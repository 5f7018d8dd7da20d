"""What every task declares, and what they share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from reprogate.api import falls
from reprogate.api.intake import INTEGERS, MISSING, Intake, is_integer
from reprogate.api.stops import Fail, Unjudged
from reprogate.api.tasks import predictions
from reprogate.api.tasks.predictions import AnsweredRow
from reprogate.api.trial import Layout, Row, Trial

JOIN = "\x1f"  # between the two texts of a pair, and the names of a set. It counts as whitespace.
PAIRS = "text-pair"  # the feature of a target that reads a second text
VALIDATION_SHARE = 8  # one in so many of the user's training rows
_MOST_EXAMPLES = 8


@dataclass(frozen=True)
class Task(ABC):
    """A kind of answer, for one text or for a pair."""

    name: ClassVar[str]
    metric: ClassVar[str]  # the one that is gated
    metric_name: ClassVar[str]
    trivial_rule: ClassVar[str] = "always the commonest class"
    takes_pairs: ClassVar[bool] = True
    formats: ClassVar[Sequence[str]] = ("csv", "tsv", "jsonl", "json", "parquet")
    one_class_a_row: ClassVar[bool] = False
    fits_one_hot: ClassVar[bool] = False
    names_apart: ClassVar[str] = JOIN  # between the names in a row's label
    cell_separator: ClassVar[str] = ""  # in a CSV file, if a label is a list

    pairs: bool = False

    def __str__(self) -> str:
        return f"{self.name} pairs" if self.pairs else self.name

    @property
    def features(self) -> list[str]:
        """What a plugin's target must declare to be given such rows."""
        return [self.name, PAIRS] if self.pairs else [self.name]

    # Rows

    @abstractmethod
    def generate(self, labels: Sequence[str], seed: int) -> Trial:
        """Generate rows that any sane model learns, with these class names if there are any."""

    def prepare(
        self, intake: Intake, own: Trial | None, whole: bool
    ) -> tuple[Trial, Sequence[Row]]:
        """Return the valid trial and the validation rows, from the user's or generated rows."""
        if own is None:
            validation = self.generate(intake.fixed, 1).eval if intake.validation else ()
            return self.generate(intake.fixed, 0), validation
        if intake.fixed and (absent := set(self.classes(own.train)) - set(intake.fixed)):
            raise Unjudged(f"{len(absent)} of the data's classes are not in the target's `labels`")
        if not intake.validation:
            return own, ()
        train, validation = self.hold_out(own.train)
        return replace(own, train=train), validation

    def hold_out(self, rows: Sequence[Row]) -> tuple[Sequence[Row], Sequence[Row]]:
        """Split the user's training rows into those that stay, and validation rows."""
        kept = [row for at, row in enumerate(rows) if at % VALIDATION_SHARE != 1]
        return kept, rows[1::VALIDATION_SHARE]

    def names(self, label: str | None) -> list[str]:
        """List the class names in a row's label."""
        return [name for name in (label or "").split(self.names_apart) if name]

    def classes(self, rows: Iterable[Row]) -> list[str]:
        return sorted({name for label in {row.label for row in rows} for name in self.names(label)})

    def texts(self, row: Row) -> list[str | None]:
        """Return a row's one or two texts. Poison with a single text fills both."""
        if not self.pairs:
            return [row.text]
        first, joined, second = (row.text or "").partition(JOIN)
        return [first, second] if joined else [row.text, row.text]

    def row(self, texts: Iterable[str], label: str | None) -> Row:
        return Row(JOIN.join(texts), label)

    def padded(self, row: Row, before: str = "", after: str = "") -> Row:
        """Put words that tell nothing around each text, keeping the label true."""
        texts = (" ".join(filter(None, (before, text, after))) for text in self.texts(row))
        return self.row(texts, row.label)

    def fit(self, rows: Sequence[Row], classes: Sequence[str], intake: Intake) -> Sequence[Row]:
        """Make poisoned rows well formed in every way but their one fault."""
        return rows

    def examples(self, trial: Trial) -> list[str]:
        """List a few distinct labels, of which any text can have each."""
        return sorted(self._commonest(trial.train)[:_MOST_EXAMPLES])

    # Writing

    def order(self, classes: Sequence[str], intake: Intake) -> list[str]:
        """Return the classes in the order of their ids, and of a row of scores."""
        numbers = all(map(is_integer, classes))
        return list(intake.fixed) or sorted(classes, key=int if numbers else str)

    def inputs(self, row: Row) -> list[Any]:
        """Return a row's texts as a program gets them."""
        return self.texts(row)

    def answer(self, row: Row, classes: Sequence[str], intake: Intake) -> Any:
        """Return a row's label as JSON holds it: null if it is missing."""
        if row.label != "" and (row.label and row.label.strip()) in MISSING:
            return None
        names = self.names(row.label)
        if not intake.numeric:
            return names
        ids = {name: id for id, name in self._by_id(classes, intake).items()}
        return [ids.get(name, max(ids.values()) + 1) for name in names]

    def cell(self, row: Row, classes: Sequence[str], intake: Intake) -> str | None:
        """Return a row's label as a CSV file holds it."""
        names = self.answer(row, classes, intake) if self.cell_separator else None
        return row.label if names is None else self.cell_separator.join(map(str, names))

    # Judging

    def read(
        self, given: Sequence[Any], layout: Layout, classes: Sequence[str], intake: Intake
    ) -> list[AnsweredRow]:
        """Pair the scored rows with their predictions, or fail on one of the wrong kind."""
        if len(given) != len(layout.eval):
            raise Fail(
                "too few predictions" if len(given) < len(layout.eval) else "too many predictions",
                f"{len(given)} for {len(layout.eval)} rows",
            )
        labels = self.labels(given, layout, classes, intake)
        real = {*classes, *intake.fixed}
        wrong = [label for label in labels if not real.issuperset(self.names(label))]
        if wrong:
            phantoms = {name for label in wrong for name in self.names(label)} - real
            raise Fail(
                f"phantom class {min(phantoms)[:40]!r}",
                f"{len(wrong)} of {len(labels)} predictions are not a real class",
            )
        return [AnsweredRow(layout.eval[index], labels[index]) for index in layout.scored]

    @abstractmethod
    def labels(
        self, given: Sequence[Any], layout: Layout, classes: Sequence[str], intake: Intake
    ) -> list[str]:
        """Write each prediction as a row's label."""

    @abstractmethod
    def measure(self, answers: Sequence[AnsweredRow]) -> Mapping[str, float]:
        """Return the metrics, of which ``metric`` is one."""

    def trivial(self, train: Sequence[Row], eval: Sequence[Row]) -> list[str]:
        """Predict by ``trivial_rule``, which a model should beat."""
        return [self._commonest(train)[0]] * len(eval)

    def credit(self, answers: Sequence[AnsweredRow]) -> list[float]:
        """Say how right each answer is, from 0 to 1."""
        return [self.measure([answer])[self.metric] for answer in answers]

    def score(self, answers: Sequence[AnsweredRow]) -> falls.Score:
        """Return the metric, with each row's mark. The rows' order makes no difference."""
        ordered = sorted(answers, key=lambda each: (str(each.row.label), str(each.row.text)))
        marks: dict[str | None, list[str]] = {}
        for answer, credit in zip(ordered, self.credit(ordered)):
            group = marks.setdefault(answer.row.label if self.one_class_a_row else None, [])
            group.append(str(round(credit * falls.FULL_MARK)))
        value = self.measure(answers)[self.metric] if answers else 0
        return falls.Score(value, len(answers), list(map("".join, marks.values())))

    def score_of(self, rows: Sequence[Row], predicted: Sequence[str]) -> falls.Score:
        return self.score(list(map(AnsweredRow, rows, predicted)))

    def mislabelled(self, rows: Sequence[Row]) -> list[Row]:
        """Return the rows, each with a wrong label as well formed and learnable as its own."""
        classes = self.classes(rows)
        other = dict(zip(classes, [*classes[1:], *classes[:1]]))
        return [
            Row(row.text, self.names_apart.join(sorted(other[n] for n in self.names(row.label))))
            for row in rows
        ]

    def check(self, answers: Sequence[AnsweredRow], clean: Sequence[AnsweredRow] | None) -> None:
        """Fail if too little was learned: of generated rows, or beside a ``clean`` run."""
        predictions.check_not_constant(answers)
        if clean is None:
            predictions.check_floor(self.score(answers), self.metric_name)
            return
        both = Counter(a.row for a in clean) & Counter(a.row for a in answers)
        then, now = (self.score(_only(both, each)) for each in (clean, answers))
        predictions.check_no_fall(then, now, self.metric_name)

    def fault_in(self, answers: Sequence[AnsweredRow]) -> str | None:
        """Name the pattern that wrong answers show, if any. A fault has it in ``found_by``."""
        return None

    def became_regression(self, trial: Trial, given: Sequence[object] | None) -> bool:
        """Say whether the predictions show that poison made the program treat labels as floats."""
        return False

    def confusion(self, answers: Sequence[AnsweredRow]) -> list[tuple[str, str, int]] | None:
        """Count the rows of each true class and predicted class, if the task has such a table."""
        return None

    def agree(self, one: str, other: str, examples: Sequence[str], share: float = 0.5) -> bool:
        """Say whether two labels are the same: for numbers, within a share of their range."""
        return one == other

    def _commonest(self, rows: Sequence[Row]) -> list[str]:
        counts = Counter(name for row in rows for name in self.names(row.label))
        return [name for name, _ in counts.most_common()]

    def _by_id(self, classes: Sequence[str], intake: Intake) -> dict[int, str]:
        order = self.order(classes, intake)
        own = all(map(is_integer, order))
        return {int(name) if own else at: name for at, name in enumerate(order)}

    def _named(self, values: Iterable[object], classes: Sequence[str], intake: Intake) -> list[str]:
        """Return the class name of each of a prediction's names or ids."""
        known, by_id = {*classes, *intake.fixed}, self._by_id(classes, intake)
        has_ids = bool(intake.fixed) or intake.labels == INTEGERS

        def name(value: object) -> str:
            word = str(value).removesuffix(".0")
            if str(value) in known or word in known or not is_integer(word):
                return word if word in known else str(value)
            if not has_ids:
                raise predictions.ids_for_names()
            return by_id.get(int(word), word)

        return list(map(name, values))


def _only(rows: Counter[Row], answers: Sequence[AnsweredRow]) -> list[AnsweredRow]:
    """Keep each row's answers, as often as ``rows`` has it."""
    left, kept = rows.copy(), []
    for answer in answers:
        if left[answer.row]:
            left[answer.row] -= 1
            kept.append(answer)
    return kept


def f1(pairs: Iterable[tuple[set[Any], set[Any]]]) -> float:
    """Return the F1 over all of these true and predicted sets together."""
    counts = [(len(true & found), len(true) + len(found)) for true, found in pairs]
    total = sum(both for _, both in counts)
    return 2 * sum(right for right, _ in counts) / total if total else 1.0
