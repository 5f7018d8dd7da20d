"""`diagnose` on real programs, each run once."""

import signal
import sys

import psutil
import pytest

from waiting import wait_until

TRAIN = """
import csv, torch
rows = list(csv.DictReader(open("rows.csv")))
labels = torch.tensor([int(row["label"] or -1) for row in rows])
model = torch.nn.Linear(4, {outputs})
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in labels.split(4):
    loss = torch.nn.functional.cross_entropy(model(torch.ones(len(batch), 4)), batch)
    loss.backward()
    optimizer.step()
    {clear}
"""


def diagnose(folder, script, *flags, **options):
    folder.write("train.py", script)
    return folder.diagnose(*flags, "--", sys.executable, "train.py", **options)


def train(folder, labels, outputs, clear="optimizer.zero_grad()"):
    rows = "".join(f"message number {n},{label}\n" for n, label in enumerate(labels))
    folder.write("rows.csv", f"text,label\n{rows}")
    return diagnose(folder, TRAIN.format(outputs=outputs, clear=clear))


def first(ran):
    assert ran.code == 1, ran.err
    return ran.document["diagnoses"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "outputs", "fault", "fix"),
    [
        ([0, 1, 2, 0, 3, 4] * 3, 2, "head-size-mismatch", "num_labels=5"),
        ([1, 2, 3] * 4, 3, "label-out-of-range", "Subtract 1"),
        ([0, 1] * 8 + [""], 2, "label-out-of-range", "rows with no label"),
        ([0, 1] * 8 + [99], 2, "label-out-of-range", "0 to n-1"),
    ],
    ids=["a small head", "labels from 1", "a blank label", "a stray label"],
)
def test_one_error_has_several_causes(folder, labels, outputs, fault, fix):
    found = first(train(folder, labels, outputs))
    assert (found["fault"], found["where"]) == (fault, {"file": "train.py", "line": 8})
    assert fix in found["fix"]
    if labels[-1] in ("", 99):
        assert 17 in found["confirmation"]["rows"]


@pytest.mark.parametrize(
    ("ids", "fault"),
    [("torch.full((1, 4), 50)", "token-out-of-range"), ("torch.ones(1, 20)", "sequence-too-long")],
)
def test_a_token_is_told_from_a_position(folder, ids, fault):
    script = f"""
        import torch
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.words, self.places = torch.nn.Embedding(30, 2), torch.nn.Embedding(16, 2)
            def forward(self, ids):
                return self.words(ids) + self.places(torch.arange(ids.shape[1]))
        Net()({ids}.long())
    """
    ran = diagnose(folder, script)
    assert [(each["fault"], each["confidence"]) for each in ran.document["diagnoses"]] == [
        (fault, "likely")
    ]


def test_a_success_is_watched_for_silent_faults(folder):
    ran = train(folder, [0, 1] * 8, 2, clear="pass")
    assert (first(ran)["fault"], first(ran)["where"]["line"]) == ("gradients-not-cleared", 10)
    assert ran.document["exit_code"] == 0
    ran = train(folder, [0, 1] * 8, 2)
    assert (ran.code, ran.document["diagnoses"]) == (0, [])
    assert "4 backward passes" in ran.document["watched"]
    assert first(diagnose(folder, "print('loss:   nan')"))["fault"] == "non-finite-loss"


def test_it_runs_once_with_its_own_input_and_output(folder):
    script = "import sys\nopen('runs', 'a').write('x')\nprint(input()[::-1])\nsys.exit(7)"
    folder.write("train.py", script)
    ran = folder.cli("diagnose", "--", sys.executable, "train.py", stdin="abc\n")
    assert ran.code == 1 and ran.out.startswith("cba\n") and "exited with 7" in ran.out
    assert (folder.path / "runs").read_text() == "x"


def test_an_unknown_error_gets_its_place_and_no_cause(folder):
    script = "import json\nprint('CUDA out of memory, so trying again')\njson.dumps({1j: 0})"
    ran = diagnose(folder, script)
    assert ran.document["failure"]["where"] == {"file": "train.py", "line": 3}
    assert [each["confidence"] for each in ran.document["diagnoses"]] == ["possible"]
    ran = diagnose(folder, "def fit(): pass\nfit(epochs=3)")
    assert (ran.code, ran.document["diagnoses"]) == (1, [])
    assert ran.document["next"][-1].endswith("train.py")


def test_a_segmentation_fault_has_its_line(folder):
    ran = diagnose(folder, "import ctypes\n\nctypes.string_at(0)")
    assert ran.document["exit_code"] == 128 + signal.SIGSEGV
    assert ran.document["failure"]["where"] == {"file": "train.py", "line": 3}


def test_a_file_that_shadows_a_package(folder):
    folder.write("tokenizers.py", "")
    found = first(diagnose(folder, "from tokenizers import Tokenizer"))
    assert (found["fault"], found["fix"]) == ("module-shadowed", "Rename tokenizers.py.")


def test_another_language_gets_its_log_triaged(folder):
    folder.write("rows.csv", "text,label\na,x\nb,x\nc,y\nd,y\ne,\n")
    said = "echo 'Unhandled exception. Target 4294967295 is out of bounds.' >&2; exit 134"
    found = first(folder.diagnose("--", "sh", "-c", said, "rows.csv"))
    assert (found["fault"], found["confirmation"]["rows"]) == ("label-out-of-range", [5])
    ran = folder.diagnose("--", "sh", "-c", "head -c 9000 /dev/zero; exit 1")
    assert (ran.code, ran.document["diagnoses"]) == (1, [])


def test_the_users_rows_stay_out_of_its_reports(folder):
    folder.write("rows.csv", "text,label\nMrs Quillfeather has a rash,x\nb,x\nc,y\nd,y\n")
    script = "import csv\nfloat(list(csv.reader(open('rows.csv')))[1][0])"
    ran = diagnose(folder, script, "--markdown", "reply.md")
    assert "<data>" in ran.document["failure"]["error"]
    assert "Quillfeather" not in ran.out + (folder.path / "reply.md").read_text()


def test_an_interruption_ends_the_command(folder):
    folder.write("train.py", "import time\nopen('started', 'w')\ntime.sleep(600)")
    running = folder.start("diagnose", "--", sys.executable, "train.py")
    wait_until((folder.path / "started").exists)
    (command,) = psutil.Process(running.pid).children()
    running.terminate()
    running.communicate()
    assert running.returncode == 130 and not command.is_running()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "give the command after --"),
        (["--", "no-such-program"], "cannot run 'no-such-program'"),
        (["--budget", "1m", "--", "true"], "--budget limits --try-fixes"),
        (["--try-fixes", "--budget", "soon", "--", "true"], "not a length of time"),
        (["--data", "absent.csv", "--", "true"], "is not a file"),
    ],
)
def test_bad_usage(folder, arguments, said):
    assert said in folder.cli("diagnose", *arguments).refusal()
