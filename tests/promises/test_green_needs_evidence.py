"""A target passes only if it is shown to learn from this run's rows."""

import json
import random

import pytest

from reprogate.api.falls import Fall, Score

OWN = ["--data", "train.csv", "--eval", "test.csv"]
GUESSES = (
    "import zlib; predicted = [train[zlib.crc32(r['text'].encode()) % 3]['label'] for r in test]"
)
RESUMES = {
    "a file": """
        import os
        if not os.path.exists("model.json"):
            json.dump(fit(train), open("model.json", "w"))
        model = json.load(open("model.json"))
    """,
    "a folder": """
        import os
        settings = open("settings.yaml").read(), open("pretrained/weights.bin").read()
        if not os.path.isdir("saved"):
            os.mkdir("saved")
            json.dump(fit(train), open("saved/model.json", "w"))
        model = json.load(open("saved/model.json"))
    """,
    "numbered checkpoints": """
        import glob, os
        if not glob.glob("out/checkpoint-*"):
            os.makedirs(f"out/checkpoint-{len(train)}")
            json.dump(fit(train), open(f"out/checkpoint-{len(train)}/model.json", "w"))
        model = json.load(open(max(glob.glob("out/checkpoint-*")) + "/model.json"))
    """,
    "a cache in the home folder": """
        import os
        cache = os.path.expanduser("~/features.json")
        try:
            train = json.load(open(cache))
        except FileNotFoundError:
            json.dump(train, open(cache, "w"))
        model = fit(train)
    """,
}


@pytest.mark.parametrize("scenario", ["clean-training", "dataset", "decoy-labels"])
def test_guessing_is_never_green_on_the_users_rows(folder, scenario):
    ran = folder.word_counts(after=GUESSES).scenario(scenario, *OWN)
    assert ran.code == (1 if scenario == "clean-training" else 3)
    assert "the model does not learn" in ran.cell["message"]


def test_a_learner_passes_on_rows_that_cannot_be_learned(folder):
    folder.word_counts().write(
        "train.csv", "text,label\n" + "".join(f"w{n} x,{'ab'[n % 2]}\n" for n in range(99))
    )
    folder.write("test.csv", "text,label\nw1 w3,a\nw2 w4,b\n")
    assert folder.scenario("clean-training", *OWN).code == 0


def test_a_saved_model_that_it_never_trains_is_named(folder):
    folder.word_counts(after="json.dump(model, open('last-week.json', 'w'))").run_bare()
    folder.word_counts(fit="model = json.load(open('last-week.json'))")
    ran = folder.scenario("clean-training", *OWN)
    assert (ran.code, ran.cell["fault"]) == (1, "training-rows-ignored")
    assert "it read last-week.json" in ran.err


@pytest.mark.parametrize("kept_in", RESUMES)
def test_an_earlier_runs_files_cannot_stand_in_for_training(folder, kept_in):
    folder.environ["HOME"] = str(folder.write("home/.profile", "").parent)
    folder.write("settings.yaml", "rate: 1"), folder.write("pretrained/weights.bin", "0")
    folder.word_counts(fit=RESUMES[kept_in]).run_bare()
    ran = folder.scenario("dataset", *OWN, "--update-baseline")
    assert ran.code == 0 and "without what an earlier run left" in ran.err, ran.err
    source = (folder.path / "train.py").read_text()
    folder.write("train.py", source.replace('[row["label"]] += 1', '["red"] += 1'))
    assert folder.scenario("dataset", *OWN).cell["verdict"] == "regression"


@pytest.mark.parametrize(
    ("score", "code"),
    [
        ("sum(p == row['label'] for p, row in zip(predicted, test)) / len(test)", 0),
        ("sum(predict(row['text']) == row['label'] for row in train) / len(train)", 0),
        ("0.99", 1),
    ],
    ids=["on its evaluation rows", "on its training rows", "made up"],
)
def test_a_printed_score_must_depend_on_the_rows_too(folder, score, code):
    folder.word_counts(after=f"print('accuracy:', {score})")
    keys = "command = 'python train.py {train} {eval} out.json'\naccuracy = 'accuracy: ([\\d.]+)'"
    folder.write("reprogate.toml", f"[targets.mine]\n{keys}")
    assert folder.scenario("clean-training").code == code


def test_a_run_in_which_nothing_is_seen_is_incomplete_and_is_not_recorded(folder):
    folder.toy(command="cat {train}")
    assert [folder.scenario("long-text", *flags).code for flags in ([], ["--update-baseline"])] == [
        3,
        3,
    ]
    assert not (folder.path / "reprogate.baseline.json").exists()
    assert folder.diagnose("--", "true").code == 3


def test_sixteen_rows_lost_of_200_are_red_and_other_rows_at_the_same_score_are_not(folder):
    spoil = """
        first, count = json.load(open("wrong.json")) if len(test) == 200 else (0, 0)
        for at in range(first, first + count):
            predicted[at] = "red" if test[at]["label"] != "red" else "blue"
    """
    folder.word_counts(after=spoil)

    def verdict(first, count, *flags):
        folder.write("wrong.json", json.dumps([first, count]))
        return folder.scenario("dataset", *OWN, *flags).cells["dataset[train.csv]/toy/current/cpu"]

    verdict(0, 30, "--update-baseline")
    assert "16 rows got worse, and 0 better" in verdict(0, 46)["reason"]
    assert verdict(100, 40)["verdict"] == "pass"


def test_another_seed_is_red_about_once_in_a_thousand_runs():
    rng = random.Random(0)
    chances = [rng.choice([0.99, 0.99, 0.9, 0.5]) for _ in range(200)]

    def score():
        marks = "".join("9" if rng.random() < chance else "0" for chance in chances)
        return Score(marks.count("9") / 200, 200, [marks])

    assert sum(Fall(score(), score()).is_beyond_chance for _ in range(3000)) <= 6


@pytest.mark.parametrize(
    ("line", "is_nan"),
    [
        ("epoch 1 loss: nan", True),
        ("loss: nan at step 3", True),
        ("Loss is NaN, stopping", True),
        ("loss=Infinity", True),
        ("sample row: my loss is infinity, loss: nan bread", False),
    ],
)
def test_prose_is_not_taken_for_a_loss(folder, line, is_nan):
    assert folder.diagnose("--", "echo", line).code == (1 if is_nan else 3)
