"""The reference on each task, in real torch and real ORT training."""

import pytest

from reprogate.data.options import ReadOptions
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly

pytestmark = pytest.mark.slow

TASKS = {
    "single-label-pairs": {"text_pair": "second"},
    "score-pairs": {"task": "score", "text_pair": "second"},
    "multi-label": {"task": "multi-label"},
    "tokens": {"task": "tokens"},
}
FOUNDING = {
    "missing-label-key[]": "label-out-of-range",
    "empty-text-rows[whitespace]": "empty-text",
    "eval-output-shape[loss-buffer]": "output-shape",
    "missing-cuda-libs[no-gpu]": "cpu-only-build",
}


@pytest.fixture(autouse=True)
def no_config(folder, monkeypatch):
    monkeypatch.chdir(folder.path)


def run(scenarios, targets, task=None):
    reading = ReadOptions(**TASKS.get(task, {}))
    return run_quietly(
        Request(scenarios=scenarios, targets=targets, reading=reading, gated=False)
    ).cells


@pytest.mark.parametrize("task", TASKS)
def test_both_backends_are_in_parity_and_survive_the_founding_faults(task):
    cells = run([*FOUNDING, "backend-parity"], ["torch", "ort", "torch-naive"], task)
    assert {cell.data for cell in cells} == {task} and len(cells) == 13
    naive = [cell for cell in cells if cell.target == "torch-naive"]
    assert {cell.outcome for cell in cells if cell not in naive} == {"pass"}
    blank_label = "non-finite-loss" if "score" in task else "label-out-of-range"
    assert {cell.fault for cell in naive} == {*[*FOUNDING.values()][1:], blank_label}


@pytest.mark.parametrize(
    ("scenario", "fault"),
    [
        ("second-text", "second-text-lost"),
        ("several-labels[]", "one-label-of-several"),
        ("several-labels[integer-targets]", "label-type"),
        ("word-pieces", "tags-not-aligned"),
    ],
)
def test_each_classic_fault_has_both_sides(scenario, fault):
    backends = ["torch"] if scenario == "second-text" else ["torch", "ort"]
    cells = run([scenario], [name + side for name in backends for side in ("", "-naive")])
    assert [(c.outcome, c.fault) for c in cells] == [("pass", None), ("fail", fault)] * len(
        backends
    )


@pytest.mark.large
@pytest.mark.parametrize(
    ("file", "metric"),
    [
        ("wrete_train.csv", "accuracy"),
        ("stsb_en_dev.csv", "spearman"),
        ("goemotions_dev.tsv", "micro_f1"),
        ("wikigold.conll.txt", "entity_f1"),
    ],
)
def test_public_files_train_on_both_backends(folder, corpus, file, metric):
    ran = folder.scenario("dataset", "--data", corpus / "data" / "tasks" / file)
    torch, ort = (cell["metrics"] for cell in ran.cells.values())
    print(file, metric, torch[metric], ort[metric], "trivial", torch[f"trivial_{metric}"])
    assert (
        ran.code == 0
        and torch[metric] > torch[f"trivial_{metric}"]
        and abs(torch[metric] - ort[metric]) < 0.05
    )


def test_a_target_is_never_given_another_tasks_rows(folder):
    rows = "".join(f"first {n},second {n},{'xy'[n % 2]}\n" for n in range(40))
    folder.toy().write("pairs.csv", f"sentence1,sentence2,label\n{rows}")
    assert "`text_pair`" in folder.run("--data", "pairs.csv").refusal()
    assert "`task`" in folder.run("--task", "tokens").refusal()
    assert folder.scenario("dataset", "--data", "pairs.csv", "--text", "sentence1").code == 0


def test_a_fall_in_a_tasks_metric_on_the_users_rows_is_a_regression(folder):
    rows = "".join(f"{'word ' * (n % 9 + 1)}{n},{n % 9 / 2 + n / 1000}\n" for n in range(300))
    folder.write("rows.csv", f"text,score\n{rows}")
    config = '[data]\ntrain = "rows.csv"\n[targets.mine]\nfunction = "mine:fit"\ntask = "score"'
    folder.write("reprogate.toml", config)
    fit = "def fit(train):\n slope = train.text.str.len().corr(train.label)\n return lambda texts: "
    folder.write("mine.py", fit + "[slope * len(t) for t in texts]")
    assert folder.scenario("dataset", "--update-baseline").code == 0
    folder.write("mine.py", fit + "[slope * (len(t) % 7) for t in texts]")
    ran = folder.scenario("dataset")
    assert ran.code == 1 and "Spearman fell from" in ran.out
