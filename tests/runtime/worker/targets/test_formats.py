"""Programs that read and write in their own ways, gated with config alone."""

import json

import pytest

pytestmark = pytest.mark.slow

FILES = "{train} {eval} {predictions}"
INTEGERS = 'labels = "integers"'
POISON = [
    "missing-label-key",
    "--scenario",
    "unseen-label",
    "--scenario",
    "empty-text-rows[missing]",
]
WAYS = {
    "tsv": (
        f"tsv tsv {FILES}",
        'format = "tsv"',
        'predictions_format = "tsv"',
        'predictions_column = "prediction"',
    ),
    "jsonl": (
        f"jsonl int-jsonl {FILES}",
        'format = "jsonl"',
        INTEGERS,
        'predictions_format = "jsonl"',
        'predictions_column = "label"',
    ),
    "json and ids": (f"json ids {FILES}", 'format = "json"', 'labels = ["a", "b c", "d", "e"]'),
    "parquet and npy": (
        f"parquet int-npy {FILES}",
        'format = "parquet"',
        INTEGERS,
        'predictions_format = "npy"',
    ),
    "no header": (
        f"bare int-csv {FILES}",
        'header = false\nseparator = ";"\ncolumns = ["id", "label", "text"]',
        "labels = [1, 2, 3, 4, 5]",
        'predictions_format = "csv"\npredictions_column = 1',
    ),
    "fasttext on standard output": (
        "fasttext fasttext {train} {eval}",
        'format = "fasttext"\npredictions = "-"\npredictions_format = "lines"',
    ),
    "lines in scratch": (
        "csv lines {train} {eval} {scratch}/p-17.txt",
        'predictions = "{scratch}/p-*.txt"\npredictions_format = "lines"',
    ),
    "scores as text": (f"csv savetxt {FILES}", 'predictions_format = "lines"'),
    "a column for each class": (f"csv by-class {FILES}", 'predictions_format = "csv"'),
    "one probability": (
        f"csv probability {FILES}",
        'labels = ["neg", "pos"]\npredictions_format = "lines"',
    ),
    "many classes": (f"csv int-json {FILES}", f"labels = {list(range(40))}"),
    "a printed accuracy": (
        "csv accuracy {train} {eval}",
        r"accuracy = 'Test accuracy: ([\d.]+%?)'",
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_correct_program_is_green(folder, way):
    ran = folder.any_format(*WAYS[way]).scenario("clean-training", "--scenario", *POISON)
    assert list(ran.verdicts.values()) == ["pass"] * 5, ran.err
    assert all(cell["metrics"]["accuracy"] >= 0.88 for cell in ran.cells.values())


@pytest.mark.parametrize("way", ["tsv", "scores as text", "a column for each class"])
def test_a_class_named_none_is_read_back(folder, way):
    assert folder.any_format(*WAYS[way]).scenario("null-like-label").cell["verdict"] == "pass"


def test_a_class_named_none_is_not_claimed_for_integers(folder):
    ran = folder.any_format(*WAYS["jsonl"]).run("--target", "any")
    skipped = {id: c["message"] for id, c in ran.cells.items() if c["verdict"] != "pass"}
    assert skipped == {
        "null-like-label/any/current/cpu": "the target's `labels` have no class 'None'",
        "training-health/any/current/cpu": "no training in torch was seen, so there was "
        "nothing to watch",
    }


def test_poison_keeps_to_the_type_and_validation_rows_are_apart(folder):
    script = """
        import json, os, sys
        assert os.listdir(sys.argv[4]) == []
        parts = [[json.loads(line) for line in open(path)] for path in sys.argv[1:4]]
        print([sorted({row["label"] for row in part}) for part in parts], sys.argv[1][-11:])
        print(len({row["text"] for part in parts for row in part}) == sum(map(len, parts)))
    """
    folder.write("t.py", script)
    keys = 'format = "jsonl"\nlabels = "integers"'
    command = "python t.py {train} {validation} {eval} {scratch}"
    folder.write("reprogate.toml", f'[targets.t]\ncommand = "{command}"\n{keys}')
    log = folder.scenario("unseen-label").cell["log"]
    assert log == "[[0, 1, 2], [0, 1, 2], [0, 1, 2, 3]] train.jsonl\nTrue\n"


@pytest.mark.parametrize(
    ("target", "said"),
    [
        (
            (f"csv lines {FILES}",),
            ["first line is 'account'", 'Set `predictions_format = "lines"`'],
        ),
        ((f"csv tsv {FILES}", 'predictions_format = "lines"'), ["'index\\tprediction'", '= "tsv"']),
        ((f"csv json {FILES}", 'predictions_format = "npy"'), ['["account"', '= "json"']),
        (
            (f"csv tsv {FILES}", 'predictions_format = "tsv"'),
            ["several columns", "`predictions_column`"],
        ),
        (
            (f"csv jsonl {FILES}", 'predictions_format = "jsonl"'),
            ['{"id": 0', "`predictions_column`"],
        ),
        (
            (f"csv tsv {FILES}", 'predictions_format = "tsv"\npredictions_column = "label"'),
            ["no column 'label'", "`predictions_column` to one of index, prediction"],
        ),
        ((f"csv ids {FILES}",), ["class ids", 'set `labels = "integers"`']),
        (
            ("csv json {train} {eval} {scratch}/a.json", 'predictions = "{scratch}/b.json"'),
            ["it wrote {scratch}/a.json", "`predictions`"],
        ),
        (
            ("csv poor {train} {eval}", "accuracy = 'acc=(.*)'"),
            ["it printed 'Test accuracy: 0.34'", "`accuracy`"],
        ),
    ],
)
def test_an_output_of_another_shape_names_the_key(folder, target, said):
    cell = folder.any_format(*target).scenario("clean-training").cell
    assert (cell["verdict"], cell["fault"]) == ("fail", "no-predictions")
    assert [each for each in said if each not in cell["message"]] == []


@pytest.mark.parametrize("gives", ["'\naccuracy = 'acc (.*)'", " {predictions}'"])
def test_an_error_that_the_program_swallowed_is_shown_with_its_line(folder, gives):
    script = "import traceback\ntry:\n    int('x')\nexcept ValueError:\n    traceback.print_exc()"
    folder.write("t.py", f"{script}\nprint('done')")
    folder.write("reprogate.toml", "[targets.t]\ncommand = 'python t.py {train} {eval}" + gives)
    cell = folder.scenario("clean-training").cell
    assert (cell["verdict"], cell["where"]) == ("fail", {"file": "t.py", "line": 3})
    assert "still exited with code 0: ValueError: invalid literal" in cell["message"]


def test_a_poor_printed_accuracy_is_red(folder):
    ran = folder.any_format("csv poor {train} {eval}", "accuracy = 'accuracy: (.*)'")
    assert ran.scenario("clean-training").cell["fault"] == "not-learning"


def test_a_fault_in_eval_is_not_claimed_for_a_program_without_one(folder):
    folder.any_format("csv accuracy {train} {train}", "accuracy = 'accuracy: (.*)'")
    ran = folder.run("--target", "any")
    skipped = {id.partition("/")[0] for id, verdict in ran.verdicts.items() if verdict != "pass"}
    in_eval = {"unseen-label", *(f"eval-output-shape[rows-{n}]" for n in (1, 32, 33))}
    assert skipped == in_eval | {"decoy-labels", "stable-predictions", "training-health"}


def test_steps_run_in_turn_and_the_one_that_fails_is_named(folder):
    folder.any_format("")
    steps = ["python train.py csv json {train} {eval} {scratch}/p", "cp {scratch}/p {predictions}"]
    folder.write("reprogate.toml", f"[targets.t]\nsteps = {json.dumps(steps)}")
    assert folder.scenario("clean-training").cell["verdict"] == "pass"
    steps.insert(1, "ls {scratch}/absent")
    folder.write("reprogate.toml", f"[targets.t]\nsteps = {json.dumps(steps)}")
    message = folder.scenario("clean-training").cell["message"]
    assert "No such file" in message and "in step 2 of `steps`: ls {scratch}/absent" in message


@pytest.mark.parametrize("eval", ["", 'eval = "held.csv"'])
def test_the_configs_own_rows_are_numbered_for_a_program_that_takes_integers(folder, eval):
    def rows(count):
        return "".join(f"fine day {n};good\nsad night {n};bad\n" for n in range(count))

    folder.write("rows.csv", "Satz;Klasse\n" + rows(100))
    folder.write("held.csv", "Satz;Klasse\n" + rows(20) + "what now;other\n")
    data = f'[data]\ntrain = "rows.csv"\ntext = "Satz"\nlabel = 1\n{eval}'
    folder.any_format(f"csv int-json {FILES}", INTEGERS, data)
    ran = folder.scenario("dataset", "--scenario", "unseen-label")
    assert ran.verdicts == {
        "dataset[rows.csv]/any/current/cpu": "pass",
        "unseen-label[rows.csv]/any/current/cpu": "pass",
    }
    used = ran.cells["dataset[rows.csv]/any/current/cpu"]["metrics"]["rows_used"]
    assert used == (240 if eval else 200)
