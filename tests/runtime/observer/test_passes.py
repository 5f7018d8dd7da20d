"""`max_batches` ends each training pass, and nothing else."""

import pytest

from whole_runs import diagnosed, write_program
from whole_runs.cases import CASES

pytestmark = pytest.mark.slow

ACCUMULATES = ['_train_batch_size": 32', '_train_batch_size": 32, "gradient_accumulation_steps": 3']


def steps_of(report):
    return next(each.counts["steps"] for each in report.account if each.stage == "training")


@pytest.mark.parametrize(
    ("program", "edits", "steps"),
    [
        ("plain", [], 6 * 2),
        ("with_transformers", [], 6 * 2),
        ("with_transformers", ACCUMULATES, 6 * 2),
        ("frameworks", [], 5 * 2),
        ("frameworks", ['FRAMEWORK = "lightning"', 'FRAMEWORK = "accelerate"'], 2),
    ],
    ids=["a loop", "Trainer", "accumulating", "Lightning", "accelerate"],
)
def test_each_pass_ends_and_the_program_goes_on(warm, tmp_path, program, edits, steps):
    report = diagnosed(tmp_path, warm + write_program(tmp_path, program, edits), max_batches=2)
    assert [each.evidence for each in report.diagnoses if each.severity == "error"] == []
    assert steps_of(report) == steps and report.scores[0].rows >= 70
    (learning,) = [each for each in report.checks if each.name == "learning"]
    assert learning.status == "not-checked" and "max_batches" in learning.reason


def test_ort_training_ends_early(warm, tmp_path):
    edits = ['FRAMEWORK = "lightning"', 'FRAMEWORK = "ort"']
    report = diagnosed(tmp_path, warm + write_program(tmp_path, "frameworks", edits), max_batches=2)
    (rows,) = [each.counts for each in report.account if each.stage == "rows"]
    assert (rows["trained"], rows["evaluated"]) == (64, 100)


def test_a_lost_head_is_still_found(warm, tmp_path):
    fault, _, edits = CASES["with_transformers"]["the encoder saved alone"]
    scripts = write_program(tmp_path, "with_transformers", edits)
    assert [e.fault for e in diagnosed(tmp_path, warm + scripts, max_batches=2).diagnoses] == [
        fault
    ]


LOOPS = """
    import sys, numpy
    from sklearn.linear_model import SGDClassifier
    import helper
    turns, model = [], SGDClassifier()
    rows, labels = numpy.eye(40), numpy.arange(40) % 2
    for _ in range(5):
        for at in range(0, 40, 4):
            model.partial_fit(rows[at : at + 4], labels[at : at + 4], classes=[0, 1])
            turns.append(at)
        else:
            turns.append("end")
    open("saved", "w").close()
    print(__name__, __file__.endswith("fit.py"), sys.argv[1:], turns, helper.count())
    1 / 0
"""


def test_a_script_runs_as_it_is_written_apart_from_its_passes(folder):
    folder.write(
        "helper.py",
        "def count(seen={}):\n for n in range(9): seen.update({n: n})\n return len(seen)",
    )
    folder.write("fit.py", LOOPS)
    ran = folder.diagnose("--max-batches", 2, "--", folder.program[0], "fit.py", "word")
    assert f"__main__ True ['word'] {[0, 4, 'end'] * 5} 9" in ran.err
    assert 'fit.py", line 15, in <module>' in ran.err and "loops.py" not in ran.err
    assert not (folder.path / "saved").exists()
