"""`init -- COMMAND` on programs whose training cannot be observed."""

import csv
import io
import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from reprogate.api.generated import generated_trial
from reprogate.commands.init.draft import Draft, Variables
from reprogate.output.privacy.door import Door

pytestmark = pytest.mark.slow

COUNTS_WORDS = """
    import pandas as pd, pickle, sys
    from collections import Counter
    train, test = (pd.read_csv(f"data/{name}.csv", sep=";") for name in ("a", "b"))
    model = {mood: Counter(" ".join(g.review).split()) for mood, g in train.groupby("mood")}
    assert not train.mood.isna().any()
    pickle.dump(model, open("model.pkl", "wb"))
    def guess(text): return max(model, key=lambda m: sum(model[m][w] ** 0.3 for w in text.split()))
    test["guess"] = test.review.map(guess)
"""


def as_csv(records, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(records)
    return text.getvalue()


def as_jsonl(rows):
    return "".join(json.dumps({"text": text, "label": int(label)}) + "\n" for text, label in rows)


def init(folder, *command):
    """Return how it ran, the target's table and the whole config. The folder must be unchanged."""

    def files():
        return {p: p.read_bytes() for p in folder.path.rglob("*") if p.is_file()}

    folder.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    config = folder.path / "reprogate.toml"
    config.unlink(missing_ok=True)
    before = files()
    ran = folder.cli("init", "--", *command)
    text = files().get(config, b"").decode()
    assert {p: each for p, each in files().items() if p != config} == before
    return ran, next(iter(tomllib.loads(text).get("targets", {}).values()), None), text


def reviews(folder, ending):
    trial = generated_trial(["bad", "good"])
    for name, rows in (("a", trial.train), ("b", trial.eval)):
        records = [("id", "mood", "review"), *((n, r.label, r.text) for n, r in enumerate(rows))]
        folder.write(f"data/{name}.csv", as_csv(records, delimiter=";"))
    folder.write("data/unused.csv", as_csv([("review", "mood"), *trial.train]))
    folder.write("model.pkl", "the user's own model")
    folder.write("fit.py", f"{COUNTS_WORDS}\n    {ending}")


def test_a_csv_script_with_fixed_paths_and_the_true_labels_beside_its_own(folder):
    reviews(folder, "test.to_csv('out.csv')")
    ran, target, _ = init(folder, "python", "fit.py")
    assert ran.code == 0, ran.out
    assert target == {
        "command": "python fit.py",
        "text": "review",
        "label": "mood",
        "separator": ";",
        "columns": ["id", "mood", "review"],
        "train": "data/a.csv",
        "eval": "data/b.csv",
        "predictions": "out.csv",
        "predictions_format": "csv",
        "predictions_column": "guess",
    }
    assert folder.scenario("missing-label-key[]").cell["where"] == {"file": "fit.py", "line": 6}


def test_a_copy_of_the_evaluation_rows_is_not_taken_for_predictions(folder):
    ending = "test[['review', 'mood']].to_csv('cache.csv'); "
    ending += "print('Train acc 1.0, test acc:', (test.guess == test.mood).mean())"
    reviews(folder, ending)
    ran, target, text = init(folder, "python", "-m", "fit")
    assert (ran.code, "predictions" in target, "[targets.fit]" in text) == (0, False, True)
    assert target["accuracy"] == r"test\s*acc:\s*([\d.]+%?)"
    assert "# Question: Are the labels in cache.csv predictions?" in text
    assert (target["train"], target["eval"]) == ("data/a.csv", "data/b.csv")


def test_a_json_lines_script_with_paths_as_arguments(folder):
    trial = generated_trial(["0", "1", "2", "3"])
    folder.any_format("").write("rows/train.json", as_jsonl(trial.train))
    outside = folder.write(f"../{folder.path.name}-held.jsonl", as_jsonl(trial.eval))
    files = [folder.path / "rows/train.json", f"../{outside.name}", "out.jsonl"]
    ran, target, text = init(folder, "python", "train.py", "jsonl", "int-jsonl", *files)
    assert (ran.code, "Question" in text) == (0, False), ran.out
    assert target == {
        "command": "python train.py jsonl int-jsonl {train} {eval} {predictions}",
        "labels": "integers",
        "format": "jsonl",
        "train": "{scratch}/train.json",
        "predictions_format": "jsonl",
        "predictions_column": "label",
    }


def test_a_program_with_its_own_order_of_ids_gets_its_list(folder):
    ending = "print(*(['good', 'bad'].index(each) for each in test.guess), sep='\\n')"
    reviews(folder, ending)
    ran, target, _ = init(folder, "python", "fit.py")
    assert (ran.code, target["labels"], target["predictions"]) == (0, ["good", "bad"], "-")


def test_a_program_that_knows_only_real_words_gets_the_users_rows(folder):
    rows = [("text", "label"), *((f"{w} {n}", w) for n in range(100) for w in ("up", "down"))]
    folder.write("train.csv", as_csv(rows))
    folder.write("test.csv", as_csv(rows[:61]))
    script = """
        import csv
        rows = csv.DictReader(open("train.csv"))
        learned = {"up" in row["text"].split(): row["label"] for row in rows}
        for row in csv.DictReader(open("test.csv")):
            print(learned["up" in row["text"].split()])
    """
    folder.write("rule.py", script)
    ran, _, text = init(folder, "python", "rule.py")
    data = {"train": "train.csv", "eval": "test.csv", "text": "text", "label": "label"}
    assert (ran.code, tomllib.loads(text)["data"]) == (0, data)


def test_without_a_data_file_it_asks_and_the_config_is_not_green(folder):
    ran, _, text = init(folder, "python", "-c", "print('done')")
    assert ran.code == 3 and "# Question: Where does it read its training rows?" in text
    assert folder.run().code == 3


def test_a_config_that_fails_its_proof_is_written_with_the_reason(folder):
    reviews(folder, "print(*['good'] * len(test), sep='\\n')")
    ran, target, _ = init(folder, "python", "fit.py")
    assert (ran.code, target["predictions"], "does not pass yet" in ran.out) == (1, "-", True)


@pytest.mark.parametrize(
    ("command", "said"),
    [(["python", "bad.py"], "failed at bad.py:1"), (["no-such-program"], "cannot run")],
)
def test_a_command_that_fails_writes_nothing(folder, command, said):
    folder.write("bad.py", "import sys; sys.stderr.write('> '); 1 / 0")
    ran, target, _ = init(folder, *command)
    assert (ran.code, target) == (2, None) and said in ran.err.splitlines()[-1]


PRINTS_SCORE = """
    print("accuracy:", sum(p == row["label"] for p, row in zip(predicted, test)) / len(test))
    sys.exit()
"""


@pytest.mark.parametrize("after", ["", PRINTS_SCORE], ids=["predictions", "a score"])
@pytest.mark.parametrize(
    ("train", "held", "rows"),
    [("latest.csv", "new.csv", 200), ("a.csv", "b.csv", 30), ("test2.csv", "train2.csv", 200)],
)
def test_names_and_sizes_do_not_swap_the_files(folder, after, train, held, rows):
    folder.word_counts(after=after, config=False)
    lines = (folder.path / "train.csv").read_text().splitlines(keepends=True)
    folder.write(train, "".join(lines[: rows + 1]))
    (folder.path / "test.csv").rename(folder.path / held)
    ran, target, _ = init(folder, "python", "train.py", train, held, "out.json")
    assert ran.code == 0 and target["command"].startswith("python train.py {train} {eval} ")


def test_where_nothing_shows_the_roles_it_asks(folder):
    folder.word_counts(after="sys.exit()", config=False)
    for old, new in (("test.csv", "a.csv"), ("train.csv", "b.csv")):
        (folder.path / old).rename(folder.path / new)
    ran, target, text = init(folder, "python", "train.py", "a.csv", "b.csv")
    assert (ran.code, "{train}" in target["command"]) == (3, False)
    assert "Nothing shows whether it is b.csv or a.csv" in text


def test_a_checkpoint_does_not_hide_the_training_file(folder):
    script = """
        import csv, json, os, sys
        if not os.path.exists("model.json"):
            rows = csv.DictReader(open("data/train.csv"))
            json.dump([[row["text"], row["label"]] for row in rows], open("model.json", "w"))
        model = json.load(open("model.json"))
        for row in csv.DictReader(open("test.csv")):
            print(max(model, key=lambda m: len({*m[0].split()} & {*row["text"].split()}))[1])
    """
    folder.word_counts(config=False).write("train.py", script)
    folder.write("data/train.csv", (folder.path / "train.csv").read_text())
    folder.run_bare()
    ran, target, _ = init(folder, "python", "train.py")
    assert (ran.code, target["train"], target["eval"]) == (0, "data/train.csv", "test.csv")


THREE_FILES = """
    import csv, sys
    dev, train, test = (list(csv.DictReader(open(name))) for name in sys.argv[1:])
    def nearest(row):
        words = {*row["text"].split()}
        return max(train, key=lambda each: len(words & {*each["text"].split()}))["label"]
"""


@pytest.mark.parametrize(
    "ending",
    [
        "print(*map(nearest, test), sep='\\n')",
        "print('accuracy:', sum(nearest(row) == row['label'] for row in test) / len(test))",
    ],
    ids=["predictions", "a score"],
)
def test_of_two_files_of_one_size_the_one_that_is_scored_is_for_evaluation(folder, ending):
    trial = generated_trial(["bad", "good"])
    by_label = sorted(trial.eval, key=lambda row: row.label)
    for name, rows in (("test", by_label), ("train", trial.train), ("dev", by_label[::-1])):
        folder.write(f"{name}.csv", as_csv([("text", "label"), *rows]))
    folder.write("fit.py", f"{THREE_FILES}\n    {ending}")
    ran, target, text = init(folder, "python", "fit.py", "test.csv", "train.csv", "dev.csv")
    assert (ran.code, target["command"]) == (0, "python fit.py {validation} {train} {eval}")
    assert "Does it train on train.csv and evaluate on dev.csv and validate on test.csv?" in text


def test_a_cache_of_the_rows_is_not_taken_for_the_training_file(folder):
    script = """
        import csv, os
        if not os.path.exists("cache.csv"):
            open("cache.csv", "w").write(open("data/train.csv").read())
        model = list(csv.DictReader(open("cache.csv")))
        for row in csv.DictReader(open("test.csv")):
            words = {*row["text"].split()}
            print(max(model, key=lambda m: len({*m["text"].split()} & words))["label"])
    """
    folder.word_counts(config=False).write("train.py", script)
    folder.write("data/train.csv", (folder.path / "train.csv").read_text())
    folder.run_bare()
    ran, target, _ = init(folder, "python", "train.py")
    assert (ran.code, target["train"], target["eval"]) == (0, "data/train.csv", "test.csv")


@pytest.mark.parametrize("pattern", [r"acc:\s*([\d.]+)", r"'acc':\s*(\d)", "acc\x01(.)"])
def test_any_pattern_is_written_as_toml_that_reads_back(pattern):
    draft = Draft("t", Variables(Door(True)), {"accuracy": pattern}, ["Two\nlines?"])
    assert tomllib.loads(draft.toml()) == {"targets": {"t": {"accuracy": pattern}}}
