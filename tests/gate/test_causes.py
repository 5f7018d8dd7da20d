"""A failure gets a fault only on evidence."""

import pytest

from mutants import write_program
from mutants.edits import PLAIN
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly

pytestmark = pytest.mark.slow


def test_a_missing_module_is_not_blamed_on_the_labels(folder):
    ran = folder.toy().mode("missing-module").scenario("missing-label-key[]")
    assert (ran.code, ran.cell["fault"], ran.cell["where"]["file"]) == (1, None, "train.py")
    assert "uint32" not in ran.out + ran.err
    for said in (
        "ModuleNotFoundError",
        "label is blank",
        "clean-training does not pass",
        "Unknown",
    ):
        assert said in ran.err


def test_a_rate_far_too_high_is_not_blamed_on_long_texts(folder):
    config = write_program(folder, PLAIN, ["lr=5e-3", "lr=5"]).path / "reprogate.toml"
    (cell,) = run_quietly(Request(config=config, scenarios=["long-text"], gated=False)).cells
    assert (cell.outcome, cell.fault) == ("fail", None) and "5,000 words" in cell.provoked


@pytest.mark.parametrize(
    ("mode", "scenario", "fault"),
    [
        ("segfault", "missing-label-key[]", None),
        ("nan-loss", "empty-text-rows[whitespace]", "non-finite-loss"),
    ],
)
def test_a_vague_symptom_counts_only_if_the_control_passes(folder, mode, scenario, fault):
    assert folder.toy().mode(mode).scenario(scenario).cell["fault"] == fault


def test_with_a_passing_control_the_report_says_only_what_was_tried(folder):
    cell = folder.toy().mode("lucky-number").scenario("missing-label-key[]").cell
    assert (cell["fault"], cell["provoked"]) == (
        None,
        "Training rows whose label is blank, or NaN.",
    )


@pytest.mark.parametrize("cleaning", [".dropna()", ""])
def test_blank_labels_that_turn_a_classifier_into_a_regression(folder, cleaning):
    source = f"""
        import json, sys
        import numpy, pandas
        train, test = pandas.read_csv(sys.argv[1]){cleaning}, pandas.read_csv(sys.argv[2])
        known = train["text"].str.get_dummies(" ")
        asked = test["text"].str.get_dummies(" ").reindex(columns=known.columns, fill_value=0)
        is_regression = train["label"].dtype.kind == "f"
        targets = train["label"] if is_regression else pandas.get_dummies(train["label"])
        scores = asked.to_numpy() @ numpy.linalg.pinv(known) @ targets.to_numpy(float)
        json.dump((scores if is_regression else scores.argmax(1)).tolist(), open(sys.argv[3], "w"))
    """
    folder.toy('labels = "integers"').write("train.py", source)
    ran = folder.scenario("missing-label-key[]", "--scenario", "clean-training")
    assert [cell["fault"] for cell in ran.cells.values()] == [None, "labels-became-floats"]


@pytest.mark.parametrize("listing", ["sorted(set(labels))", "numpy.unique(labels)"])
def test_classes_that_cannot_be_sorted_name_the_missing_label(folder, listing):
    folder.toy()
    (folder.path / "train.py").rename(folder.path / "toy.py")
    script = f"""
        import numpy, pandas, runpy, sys
        labels = pandas.read_csv(sys.argv[1])["label"]
        {listing}
        runpy.run_path("toy.py", run_name="__main__")
    """
    folder.write("train.py", script)
    ran = folder.scenario("missing-label-key[]", "--scenario", "null-like-label")
    assert {cell["scenario"]: cell["fault"] for cell in ran.cells.values()} == {
        "missing-label-key": "missing-label-among-names",
        "null-like-label": "label-read-as-missing",
    }
