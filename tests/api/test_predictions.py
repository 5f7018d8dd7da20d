import pytest

from reprogate import Fail, Row, Trial
from reprogate.api.generated import generated_trial
from reprogate.api.intake import Intake
from reprogate.api.tasks import PLAIN, make_task
from reprogate.api.tasks.predictions import AnsweredRow
from reprogate.api.trial import lay_out


def answers(labels, predicted):
    rows = [Row(f"text {index}", label) for index, label in enumerate(labels)]
    return list(map(AnsweredRow, rows, predicted))


@pytest.mark.parametrize(
    ("classes", "given"),
    [(["0", "1"], [0, 1.0]), (["FALSE", "TRUE"], [False, True]), (["1.0", "2.5"], [1, 2.5])],
)
def test_a_prediction_may_have_the_type_that_a_reader_gave_its_label(classes, given):
    rows = [Row("x", label) for label in classes]
    read = PLAIN.read(given, lay_out(Trial(rows, rows), 0.5), classes, Intake())
    assert [answer.predicted for answer in read] == classes


@pytest.mark.parametrize("phantom", [None, float("nan"), "", ["None"]])
def test_nothing_else_is_taken_for_a_class(phantom):
    rows = [Row("x", "None")]
    with pytest.raises(Fail, match="phantom class"):
        PLAIN.read([phantom], lay_out(Trial(rows, rows), 0.5), ["None"], Intake())


def test_a_number_among_named_classes_is_a_class_id_and_still_fails():
    rows = [Row("x", "None")]
    with pytest.raises(Fail, match="are class ids, and the labels are names"):
        PLAIN.read([0], lay_out(Trial(rows, rows), 0.5), ["None"], Intake())


def test_micro_and_macro_accuracy():
    measured = PLAIN.measure(answers("aaab", "aaaa"))
    assert measured == pytest.approx({"accuracy": 0.75, "macro_accuracy": 0.5, "macro_f1": 3 / 7})


@pytest.mark.parametrize("task", ["single-label", "multi-label", "tokens"])
def test_a_declared_class_without_training_rows_is_no_phantom(task):
    rows = [Row("x", "a"), Row("y", "b")]
    layout, intake = lay_out(Trial(rows, rows), 0.5), Intake(("a", "b", "c"))
    read = make_task(task).read(["a", "c"], layout, ["a", "b"], intake)
    assert [answer.right for answer in read] == [True, False]
    with pytest.raises(Fail, match="phantom class 'd'") as failure:
        make_task(task).read(["a", "d"], layout, ["a", "b"], intake)
    assert failure.value.detail == "1 of 2 predictions are not a real class"


def test_own_rows_are_compared_with_a_clean_run():
    labels = "ab" * 60
    clean = answers(labels, labels[:84] + "ba" * 18)
    PLAIN.check(answers(labels, labels[:78] + "ba" * 21), clean)
    with pytest.raises(Fail, match="learns less"):
        PLAIN.check(answers(labels, labels[:60] + "ba" * 30), clean)


def test_poison_sits_where_its_numbers_say():
    layout = lay_out(generated_trial().poisoned(lambda row: Row(row.text, None), rows=5), 0.553)
    blank = {number for number, row in enumerate(layout.train, 1) if row.label is None}
    assert blank == layout.poisoned == set(range(332, 337))
    assert len(layout.scored) == 120 < len(layout.eval)


def test_a_ranking_counts_as_its_first_label_and_a_set_of_labels_does_not():
    rows = [Row("x", "a"), Row("y", "b")]
    layout = lay_out(Trial(rows, rows), 0.5)
    read = PLAIN.read([["b", "a"], ["a", "c"]], layout, ["a", "b", "c"], Intake())
    assert [answer.predicted for answer in read] == ["b", "a"]
    with pytest.raises(Fail, match="phantom class"):
        PLAIN.read([["b", "a"], ["a", "b", "c"]], layout, ["a", "b", "c"], Intake())
