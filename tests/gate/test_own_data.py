"""The user's own rows are gated against the baseline with no table of metrics."""

import json

import pytest

pytestmark = pytest.mark.slow

# Each text holds its class. `errors` says what share is wrong, or which class becomes which.
PROGRAM = """
    import csv, json, random, sys
    train, test = (list(csv.DictReader(open(path))) for path in sys.argv[1:3])
    errors, classes = json.load(open("errors.json")), sorted({row["label"] for row in train})
    learned = {row["text"].split()[0]: row["label"] for row in train}
    rng = random.Random(errors.get("seed", 0))

    def predict(text):
        right = learned[text.split()[0]]
        wrong = rng.choice([name for name in classes if name != right])
        given = wrong if rng.random() < errors.get("share", 0.13) else right
        return errors.get(given, given)

    json.dump([predict(row["text"]) for row in test], open(sys.argv[3], "w"))
"""
SIZES = {"<i>alpha": 1000, "bravo": 1000, "charlie": 300, "delta": 50}


@pytest.fixture
def gate(folder):
    """Record a baseline at an accuracy of 0.87, and give a function that runs against it."""
    rows = [f"{at} x{n},{name}" for at, name in enumerate(SIZES) for n in range(SIZES[name])]
    folder.write("rows.csv", "\n".join(["text,label", *rows]))
    folder.toy('[data]\ntrain = "rows.csv"').write("train.py", PROGRAM)

    def run(errors, *flags):
        folder.write("errors.json", json.dumps(errors))
        ran = folder.scenario("dataset", *flags)
        return ran.code, ran.cells["dataset[rows.csv]/toy/current/cpu"]

    folder.write("errors.json", "{}")
    assert folder.scenario("dataset", "--update-baseline").code == 0
    return run


@pytest.mark.parametrize(
    ("errors", "reason"),
    [
        ({"share": 0.99}, "accuracy fell from 0.8"),
        ({"share": 0.25}, "rows got worse"),
        ({"charlie": "delta"}, "macro-F1 fell"),
        ({"delta": "bravo"}, "no longer predicts class #4"),
        (dict.fromkeys(SIZES, "bravo"), "one class for every row"),
    ],
)
def test_a_worse_model_is_a_regression(gate, errors, reason):
    code, cell = gate(errors)
    assert (code, cell["verdict"]) == (1, "regression") and reason in cell["reason"]


def test_other_seeds_and_a_better_model_stay_green(gate):
    runs = [gate(errors) for errors in (*({"seed": seed} for seed in range(1, 6)), {"share": 0})]
    assert {code for code, _ in runs} == {0}
    assert len({cell["metrics"]["accuracy"] for _, cell in runs}) > 3


def test_a_large_fall_on_few_rows_is_not_passed_in_silence(folder, gate):
    rows = [f"{at} y{n},{name}" for at, name in enumerate(SIZES) for n in range(3)]
    flags = ["--eval", folder.write("few.csv", "\n".join(["text,label", *rows]))]
    gate({"share": 0}, *flags, "--update-baseline")
    assert "more evaluation rows" not in str(folder.scenario("dataset", *flags).document["notes"])
    folder.write("errors.json", '{"share": 0.3}')
    ran = folder.scenario("dataset", *flags)
    (note,) = [each for each in ran.document["notes"] if "more evaluation rows" in each]
    assert ran.code == 0 and "accuracy fell from 1.000 to 0." in note and "on 12 rows" in note


def test_a_limit_of_the_users_own_replaces_the_default(folder, gate):
    with (folder.path / "reprogate.toml").open("a") as config:
        config.write("[metrics.accuracy]\nmax_drop = 0.2")
    assert gate({"share": 0.25})[0] == 0


def test_a_baseline_from_before_classes_were_counted_still_gates(folder, gate):
    metrics = {"accuracy": 0.87, "macro_accuracy": 0.87}
    recorded = {"outcome": "pass", "data": "rows.csv", "metrics": metrics}
    old = {"schema": 1, "cells": {"dataset[rows.csv]/toy/current/cpu": recorded}}
    folder.write("reprogate.baseline.json", json.dumps(old))
    assert [gate(errors)[0] for errors in ({}, {"share": 0.99})] == [0, 1]
    assert "one class" in gate(dict.fromkeys(SIZES, "bravo"))[1]["reason"]


def test_the_page_shows_each_class_and_names_them_only_if_asked(folder, gate):
    _, cell = gate({"delta": "bravo"}, "--html", "page.html")
    page = (folder.path / "page.html").read_text()
    assert "Per-class change" in page and "Confusion matrix" in page and 'class="fell">-0.' in page
    assert sum(rows for true, _, rows in cell["confusion"]["counts"] if true == 3) == 10
    stored = (folder.path / "reprogate.baseline.json").read_text()
    assert not [name for name in ("alpha", *SIZES) if name in page + stored + json.dumps(cell)]

    config = folder.path / "reprogate.toml"
    config.write_text(f"show_labels = true\n{config.read_text()}")
    assert "class delta" in gate({"delta": "bravo"}, "--html", "page.html")[1]["reason"]
    page = (folder.path / "page.html").read_text()
    assert "&lt;i&gt;alpha" in page and "<i>" not in page
