"""Each way in which a gate can be green by mistake, with real processes."""

import json

import pytest

from reprogate.project.plugins import load_catalogue

CELL = "clean-training/toy/current/cpu"
CONTROL = ("--scenario", "clean-training")
SKIPS = 'requires = ["a_module_that_is_not_installed"]'


def record(folder, *flags):
    recorded = folder.run(*(flags or CONTROL), "--update-baseline")
    assert recorded.code == 0, recorded.err
    return folder


def record_failure(folder, mode):
    return record(folder.toy().mode(mode), *CONTROL, "--force")


@pytest.mark.parametrize(
    ("mode", "signature", "fault"),
    [
        ("raise", "exception: ValueError: the optimizer state is corrupt", "fails-on-clean-data"),
        ("segfault", "signal: killed by SIGSEGV", "fails-on-clean-data"),
        ("oom-kill", "signal: killed by SIGKILL", "out-of-memory"),
        ("no-memory", "exception: MemoryError", "out-of-memory"),
        ("hang", "timeout: did not finish", "hang"),
        ("constant", "wrong result: the model does not learn", "not-learning"),
        ("nan-loss", "wrong result: NaN loss", "non-finite-loss"),
        ("drop-last", "wrong result: too few predictions", "output-shape"),
        (
            "no-predictions",
            "wrong result: exited with code 0 without writing predictions",
            "no-predictions",
        ),
    ],
)
def test_a_pass_becomes_a_failure(folder, mode, signature, fault):
    ran = record(folder.toy()).mode(mode).run(*CONTROL, "--timeout", 2 if mode == "hang" else 99)
    assert ran.code == 1
    assert ran.verdicts == {CELL: "regression"}
    assert (ran.cell["signature"], ran.cell["fault"]) == (signature, fault)


@pytest.mark.parametrize(
    ("mode", "verdict", "code"),
    [("raise", "known", 0), ("raise-other", "regression", 1), ("segfault", "regression", 1)],
)
def test_a_known_failure_must_stay_the_same(folder, mode, verdict, code):
    ran = record_failure(folder, "raise").mode(mode).run(*CONTROL)
    assert (ran.code, ran.verdicts) == (code, {CELL: verdict})


def test_a_new_path_or_address_is_the_same_failure(folder):
    first = record_failure(folder, "raise-volatile").run(*CONTROL, "--show-private")
    second = folder.run(*CONTROL, "--show-private")
    assert first.cell["message"] != second.cell["message"]
    assert (second.code, second.verdicts) == (0, {CELL: "known"})


def test_a_fix_is_red_until_it_is_recorded(folder):
    ran = record_failure(folder, "raise").mode("").run(*CONTROL)
    assert (ran.code, ran.verdicts) == (1, {CELL: "fixed"})
    assert record(folder).run(*CONTROL).code == 0


def test_a_passing_cell_now_skips(folder):
    ran = record(folder.toy()).toy(SKIPS).run(*CONTROL)
    assert (ran.code, ran.verdicts) == (1, {CELL: "lost"})


def test_a_target_has_vanished(folder):
    config = record(folder.toy()).path / "reprogate.toml"
    config.write_text(config.read_text().replace("targets.toy", "targets.renamed"))
    ran = folder.run(*CONTROL)
    assert (ran.code, ran.verdicts[CELL]) == (1, "lost")
    assert folder.run(*CONTROL, "--target", "renamed").code == 0  # a flag deselects it


def test_a_scenario_has_vanished(folder):
    folder.write("mine.py", "import reprogate\ns = reprogate.scenario('mine')(lambda cell: None)")
    record(folder.toy(top='plugins = ["mine.py"]'), "--scenario", "mine")
    ran = folder.toy().run("--target", "toy")
    assert (ran.code, ran.verdicts["mine/toy/current/cpu"]) == (1, "lost")


def test_a_target_no_longer_takes_its_device(folder):
    folder.toy(command="python train.py {train} {eval} {predictions} {device}")
    ran = record(folder, "--scenario", "device-ordinal").toy().run("--target", "toy")
    assert (ran.code, ran.verdicts["device-ordinal/toy/current/cpu"]) == (1, "lost")


def test_every_cell_of_one_declared_target_skips(folder):
    ran = folder.toy(f'[targets.other]\ncommand = "true {{train}}"\n{SKIPS}').run(*CONTROL)
    assert ran.code == 1
    assert ran.verdicts == {CELL: "pass", "clean-training/other/current/cpu": "lost"}


def test_every_cell_of_a_declared_environment_skips(folder, bare_python):
    folder.write("reprogate.toml", f'[envs.bare]\ninterpreter = "{bare_python}"')
    ran = folder.run()
    assert (ran.code, set(ran.verdicts.values())) == (1, {"lost"})


def test_the_selection_is_empty(folder):
    ran = folder.toy().scenario("device-ordinal")
    assert (ran.code, ran.cell["verdict"]) == (1, "lost")
    assert "takes no device" in ran.cell["message"]


def test_a_declared_gpu_is_not_there(folder):
    folder.toy(
        top='devices = ["cpu", "cuda:77"]',
        command="python train.py {train} {eval} {predictions} {device}",
    )
    ran = folder.run(*CONTROL)
    assert ran.code == 1
    assert ran.verdicts == {CELL: "pass", "clean-training/toy/current/cuda:77": "lost"}


def test_a_cell_fails_and_then_passes(folder):
    ran = folder.toy('writable = ["failed-once"]').mode("flaky").run(*CONTROL)
    assert (ran.code, ran.verdicts) == (1, {CELL: "flaky"})


def test_a_command_that_cannot_start_is_never_green(folder):
    ran = folder.toy(command="no-such-program {train}").run(*CONTROL)
    assert (ran.code, ran.verdicts) == (3, {CELL: "error"})
    assert "no-such-program" in ran.cell["message"]


def test_an_absent_baseline(folder):
    assert "gone.json does not exist" in folder.toy().run("--baseline", "gone.json").refusal()
    assert not (folder.path / "gone.json").exists()


@pytest.mark.parametrize("update", [(), ("--update-baseline",), ("--update-baseline", "--force")])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"schema": 1, "cells": {"clean-tr', "cut short"),
        ("", "cut short"),
        ('{"schema": 3, "cells": {}}', "Upgrade reprogate"),
        ('{"schema": 1}', "cells"),
        ('{"schema": 1, "cells": {"nonsense": {"outcome": "pass"}}}', "not a cell id"),
    ],
)
def test_a_bad_baseline_is_named_and_left_alone(folder, content, cause, update):
    file = folder.toy().write("base.json", content)
    line = folder.run("--baseline", "base.json", *update).refusal()
    assert "base.json" in line and cause in line
    assert file.read_text() == content


@pytest.mark.parametrize("scenario", ["clean-training", "long-text"])
def test_a_target_that_cannot_train_is_not_recorded(folder, scenario):
    ran = folder.toy().mode("raise").scenario(scenario, "--update-baseline")
    assert ran.code == 1
    assert "toy fails clean-training" in ran.err
    assert {cell["fault"] for cell in ran.cells.values()} == {"fails-on-clean-data"}
    assert not (folder.path / "reprogate.baseline.json").exists()


@pytest.mark.parametrize(("allowed", "verdict"), [(0.05, "regression"), (0.15, "pass")])
def test_a_metric_is_gated_with_its_tolerance(folder, allowed, verdict):
    record(folder.toy(f"[metrics.accuracy]\nmax_drop = {allowed}"))
    ran = folder.mode("slightly-worse").run(*CONTROL)
    assert (ran.cell["metrics"]["accuracy"], ran.cell["verdict"]) == (0.9, verdict)


def test_a_target_stops_giving_predictions(folder):
    ran = record(folder.toy()).toy(command="wc {train}").run(*CONTROL)
    assert (ran.code, ran.verdicts) == (1, {CELL: "regression"})


@pytest.mark.parametrize("flags", [(), CONTROL])
def test_a_misspelt_metric_is_not_silently_ungated(folder, flags):
    ran = folder.toy("[metrics.acuracy]\nmax_drop = 0.1").run(*flags)
    assert ran.code == 3
    assert "Did you mean 'accuracy'?" in ran.err


def test_a_regression_names_the_versions_that_changed(folder):
    installed = folder.path / "lib" / "fastmath-1.0.dist-info"
    installed.mkdir(parents=True)
    folder.environ["PYTHONPATH"] = str(installed.parent)
    record(folder.toy())
    installed.rename(installed.with_name("fastmath-2.0.dist-info"))
    record(folder, "--scenario", "backend-parity")  # the control keeps its own, older versions
    ran = folder.mode("raise").run(*CONTROL)
    assert ran.cell["changes"] == [{"package": "fastmath", "before": "1.0", "now": "2.0"}]
    assert "fastmath 1.0 -> 2.0" in ran.err
    assert json.loads((folder.path / "reprogate.baseline.json").read_text())["schema"] == 2


def test_only_a_scenario_without_a_target_could_run(folder):
    skips = "from reprogate import scenario\nS = scenario('trains', requires=['absent'])(print)\n"
    folder.write("mine.py", skips + "T = scenario('idle', target=False)(lambda cell: None)")
    others = (name for name in load_catalogue().scenarios)
    tables = "".join(f'[[exclude]]\nscenario = "{name}"\n' for name in others)
    folder.write("reprogate.toml", f'plugins = ["mine.py"]\n{tables}')
    for flags in ([], ["--update-baseline"]):
        ran = folder.run(*flags, "--isolation", "fresh")
        assert ran.code == 3 and "no target was tested" in ran.document["summary"]


def test_a_program_that_fits_on_the_evaluation_rows_is_an_error(folder):
    ran = folder.toy().mode("fit-on-eval").run("--target", "toy")
    assert (ran.code, set(ran.verdicts.values())) == (3, {"error"})
    assert "without reading {train}" in ran.err


def test_training_that_nothing_shows_is_said_in_the_closing_line_and_in_every_report(folder):
    folder.toy(top='scenarios = ["clean-training"]', command="cat {train}")
    flags = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md"]
    said = "the training of toy went unobserved"
    for arguments in (["run", *flags], ["report", "r.json"], ["run", "--update-baseline"]):
        assert said in folder.cli(*arguments).out.splitlines()[-1]
    assert all(said in (folder.path / name).read_text() for name in flags[1::2])
    assert said not in folder.toy(top='scenarios = ["clean-training"]').cli("run").out
