"""The tasks' metrics beside scikit-learn's and SciPy's, and the forms of predictions."""

import random

import pytest
from scipy.stats import spearmanr
from sklearn.metrics import f1_score

from reprogate import Fail, Row
from reprogate.api.intake import Intake
from reprogate.api.tasks import make_task
from reprogate.api.tasks.base import JOIN
from reprogate.api.tasks.predictions import AnsweredRow
from reprogate.api.tasks.tokens import entities
from reprogate.api.trial import Layout

SETS, SCORE, TOKENS = map(make_task, ("multi-label", "score", "tokens"))


def read(task, given, classes, labels="names"):
    rows = [Row("two words", "")] * len(given)
    answers = task.read(
        given, Layout([], rows, [*range(len(rows))], frozenset()), classes, Intake(labels)
    )
    return [task.names(each.predicted) for each in answers]


def test_spearman_with_ties():
    rng = random.Random(0)
    true = [rng.randrange(6) for _ in range(200)]
    found = [each + rng.randrange(4) for each in true]
    answers = [AnsweredRow(Row("", str(a)), str(b)) for a, b in zip(true, found, strict=True)]
    assert SCORE.measure(answers)["spearman"] == pytest.approx(spearmanr(true, found)[0])


def test_micro_f1():
    rng = random.Random(0)
    true, found = ([[rng.random() < 0.3 for _ in "abcd"] for _ in range(99)] for _ in "12")

    def label(marks):
        return JOIN.join(name for name, mark in zip("abcd", marks, strict=True) if mark)

    answers = [AnsweredRow(Row("", label(a)), label(b)) for a, b in zip(true, found, strict=True)]
    assert SETS.measure(answers)["micro_f1"] == pytest.approx(
        f1_score(true, found, average="micro")
    )


@pytest.mark.parametrize(
    "tags",
    ["B-X I-X O B-Y B-Y", "I-X I-X O I-Y B-Y", "B-X E-X O S-Y S-Y", "B-X L-X O U-Y U-Y"],
)
def test_entities_in_each_scheme(tags):
    assert entities(tags.split()) == {(0, 2, "X"), (3, 4, "Y"), (4, 5, "Y")}


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        ([["c", "a"], []], "names"),
        (["a,c", ""], "names"),
        ([[1, 0, 1], [0, 0, 0]], "names"),
        ([[0.9, 0.2, 0.6], [0.1, 0.4, 0.0]], "names"),
        ([[3.0, -1.0, 0.2], [-2.0, -0.1, -4.0]], "names"),
        ([[0, 2], []], "integers"),
    ],
)
def test_each_form_of_a_predicted_set(given, labels):
    assert read(SETS, given, ["a", "b", "c"], labels) == [["a", "c"], []]


def test_each_form_of_predicted_tags():
    classes = ["B-X", "I-X", "O"]
    for given in (["B-X", "O"], "B-X O", [1, 0], [[0.1, 0.9, 0.0], [0.8, 0.1, 0.1]]):
        assert read(TOKENS, [given], classes, "integers") == [["B-X", "O"]]


@pytest.mark.parametrize(
    ("task", "given", "said"),
    [
        (SETS, [["a", "nan"]], "phantom class 'nan'"),
        (SETS, [[0, 2], [1]], "class ids"),
        (SETS, [[0.5, float("nan"), 0.5]], "NaN scores"),
        (SCORE, ["high"], "not one number"),
        (TOKENS, [["a", "a", "a"]], "more tags than tokens"),
    ],
)
def test_a_prediction_of_the_wrong_kind_fails(task, given, said):
    with pytest.raises(Fail, match=said):
        read(task, given, ["a", "b", "c"])
