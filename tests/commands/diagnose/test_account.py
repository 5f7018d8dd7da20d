"""The account of a run, as the terminal, the JSON and the page give it."""

import json
import re
import sys

import pytest

from whole_runs import write_program
from whole_runs.cases import SKLEARN

pytestmark = pytest.mark.slow


def test_a_healthy_run_has_an_account_and_lists_what_was_not_checked(folder):
    write_program(folder.path, "with_sklearn")
    ran = folder.cli("diagnose", "--", sys.executable, "train.py")
    said = ran.out + ran.err
    printed = float(re.search(r"Accuracy: (\S+)", said)[1])
    assert ran.code == 0 and "rows      315 trained on, 105 evaluated, none in both" in said
    assert f"printed accuracy {printed:.4f}, recomputed {printed:.4f}" in said
    assert "resuming: no training was resumed" in said.partition("Not checked")[2]


def test_a_fault_is_marked_on_its_stage_with_its_cost(folder):
    write_program(folder.path, "with_sklearn", SKLEARN["oversampled before the split"][2])
    ran = folder.diagnose("--html", "run.html", "--", sys.executable, "train.py")
    (found,), score = ran.document["diagnoses"], ran.document["scores"][0]
    assert (ran.code, found["fault"], found["severity"]) == (1, "data-leak", "error")
    assert f"{score['unseen']:.3f} on the unseen rows alone" in found["evidence"][0]
    assert sum(map(sum, score["confusion"])) == score["rows"]
    assert {"name": "split", "status": "found", "reason": ""} in ran.document["checks"]
    page = (folder.path / "run.html").read_text()
    marked = re.search(r'(?s)class="stage faulty">\s*<h3>rows</h3>(.*?)</li>', page)[1]
    assert "data-leak" in marked and f"train.py:{found['where']['line']}" in marked
    assert "predicted = model.predict(" in page
    assert f'<td class="right">{score["confusion"][0][0]}</td>' in page


def test_the_name_of_a_class_stays_out_of_shared_files(folder):
    swap = "predicted, target_names=['Zorvath<b>', 'account', 'shipping']))\njoblib.dump("
    report = f"print(metrics.classification_report(codes(test['label']), {swap}"
    coded = "codes = lambda names: names.map(['account', 'Zorvath<b>', 'shipping'].index)\n"
    edits = ["joblib.dump(", report, "train, test =", f"{coded}train, test ="]
    edits += ['features, train["label"]', "features, codes(train['label'])"]
    edits += ['metrics.accuracy_score(test["label"]', "metrics.accuracy_score(codes(test['label'])"]
    edits += ["f1_score(test['label']", "f1_score(codes(test['label'])"]
    write_program(folder.path, "with_sklearn", edits)
    rows = folder.path / "tickets.csv"
    rows.write_text(rows.read_text().replace(",billing", ",Zorvath<b>"))
    files = ["--html", "r.html", "--markdown", "r.md", "--json", "r.json"]
    ran = folder.cli("diagnose", *files, "--", sys.executable, "train.py")
    assert ran.code == 1 and "the class 'Zorvath<b>' is index 1" in ran.out + ran.err
    for name in files[1::2]:
        text = (folder.path / name).read_text()
        assert "classes-swapped" in text and "Zorvath" not in text, name


def test_a_notebook_is_followed_and_its_cell_is_named(folder):
    write_program(folder.path, "with_sklearn", SKLEARN["weighted called macro"][2])
    sources = (folder.path / "train.py").read_text().split("\nframe =")
    (folder.path / "train.py").unlink()
    empty = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [{**empty, "source": each} for each in (sources[0], f"frame ={sources[1]}")]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    folder.write("n.ipynb", json.dumps(notebook).encode())
    execute = [sys.executable, "-c", "from nbclient.cli import main; main()", "--inplace"]
    (found,) = folder.diagnose("--", *execute, "n.ipynb").document["diagnoses"]
    assert found["fault"] == "score-misreported"
    assert (found["where"]["file"], found["where"]["cell"]) == ("n.ipynb", 2)
