import json
import resource
import signal

import pytest

pytestmark = pytest.mark.slow

UPDATE = ("--baseline", "base.json", "--update-baseline")
TINY_SCENARIO = (
    "import reprogate\ns = reprogate.scenario('tiny', target=False)(lambda cell: None)\n"
)


def cells(folder):
    return json.loads((folder.path / "base.json").read_text())["cells"]


def test_the_file_is_sorted_and_holds_no_log(folder):
    assert folder.toy().mode("phantom").run("--target", "toy", *UPDATE).code == 0
    recorded = cells(folder)
    assert list(recorded) == sorted(recorded)
    assert recorded["missing-label-key/toy/current/cpu"] == {
        "outcome": "fail",
        "signature": "wrong result: phantom class 'nan'",
    }
    before = (folder.path / "base.json").read_bytes()
    assert folder.run("--target", "toy", *UPDATE).code == 0
    assert (folder.path / "base.json").read_bytes() == before


def test_a_partial_run_keeps_the_other_cells(folder):
    folder.toy().scenario("long-text", *UPDATE)
    folder.scenario("unseen-label", *UPDATE)
    scenarios = [id.partition("/")[0] for id in cells(folder)]
    assert scenarios == ["clean-training", "long-text", "unseen-label"]


def test_two_updates_at_once_keep_both(folder):
    names = ["long-text", "unseen-label", "null-like-label"]
    processes = [folder.toy().start("run", "--scenario", name, *UPDATE) for name in names[:1]]
    processes += [folder.start("run", "--scenario", name, *UPDATE) for name in names[1:]]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0, 0]
    assert len(cells(folder)) == 4


@pytest.mark.parametrize("verdict", ["flaky", "lost", "error"])
def test_an_unfit_run_is_refused_unless_forced(folder, verdict):
    folder.toy().scenario("clean-training", *UPDATE)
    before = (folder.path / "base.json").read_bytes()
    if verdict == "flaky":
        folder.toy('writable = ["failed-once"]').mode("flaky")
    else:
        folder.toy('requires = ["absent"]' if verdict == "lost" else "", command="./absent {train}")
    ran = folder.scenario("clean-training", *UPDATE)
    assert (ran.code, ran.cell["verdict"]) == (1, verdict)
    assert (folder.path / "base.json").read_bytes() == before
    assert folder.scenario("clean-training", *UPDATE, "--force").code == 0
    assert bool(cells(folder)) == (verdict != "lost")


def test_kill_9_during_an_update_leaves_the_old_file(folder):
    folder.toy().scenario("clean-training", *UPDATE)
    before = (folder.path / "base.json").read_bytes()
    # A plugin runs in the controller, so it can die at the worst moment: with the new text written.
    die = "import os\nos.fsync = lambda fd: os.kill(os.getpid(), 9)\n"
    folder.write("die.py", TINY_SCENARIO + die)
    assert folder.toy(top='plugins = ["die.py"]').scenario("tiny", *UPDATE).code == -signal.SIGKILL
    assert (folder.path / "base.json").read_bytes() == before


def test_a_full_disk_during_an_update_leaves_the_old_file(folder):
    folder.write("tiny.py", TINY_SCENARIO)
    folder.toy(top='plugins = ["tiny.py"]').scenario("clean-training", *UPDATE)
    before = {path.name: path.read_bytes() for path in folder.path.iterdir() if path.is_file()}

    def run_out_of_room():  # the kernel refuses the write part-way, as it does on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    ran = folder.scenario("tiny", *UPDATE, preexec_fn=run_out_of_room)
    assert ran.code == 2
    assert "cannot write the baseline to base.json" in ran.err
    assert {p.name: p.read_bytes() for p in folder.path.iterdir() if p.is_file()} == before


def test_last_failed_reruns_only_the_red_cells(folder):
    folder.toy().mode("phantom").run("--target", "toy")
    ran = folder.mode("").run("--last-failed")
    assert ran.verdicts == {
        "missing-label-key/toy/current/cpu": "pass",
        "missing-label-key[nan]/toy/current/cpu": "pass",
    }
    assert "no cell was red" in folder.run("--last-failed").refusal()


def test_a_config_that_lists_its_scenarios_still_gets_the_control(folder):
    folder.toy(top='scenarios = ["long-text"]')
    assert folder.mode("segfault").run("--update-baseline").code == 1
    assert folder.mode("fixed").run("--update-baseline").code == 0
    assert list(folder.run().verdicts.values()) == ["pass", "pass"]
