import subprocess
import sys

import pytest

import reprogate

IMPORTS = "from reprogate import *\n"


def with_plugin(folder, source):
    folder.write("mine.py", IMPORTS + source)
    return folder.toy(top='plugins = ["mine.py"]')


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def broken(:", "SyntaxError"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import torch", "Import it inside the function"),
        ("s = scenario('long-text')(lambda cell: None)", "duplicate scenario 'long-text'"),
        ("f = Fault('empty-text', 'a', 'b')", "duplicate fault 'empty-text'"),
        ("def reprogate_senarios(): return []", "Did you mean 'reprogate_scenarios'?"),
        ("def reprogate_scenarios(config): return []", "config"),
        ("def reprogate_targets(): return ['x']", "must return Target objects"),
        ("s = scenario('a/b')(lambda cell: None)", "cannot name a scenario"),
        ("s = scenario('s')(lambda: None)", "one argument"),
        ("f = Fault('f', 'a', 'b', signatures=['('])", "unterminated subpattern"),
        ("x = 1", "declares nothing"),
    ],
)
def test_a_bad_plugin_is_fatal_and_named(folder, source, expected):
    line = with_plugin(folder, source).cli("run").refusal()
    assert "mine.py" in line and expected in line


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("return 'fine'", "pass"),
        ("raise Fail('wrong')", "fail"),
        ("assert cell.device == 'tpu'", "fail"),
        ("import os; os._exit(0)", "fail"),
        ("raise Skip('no')", "skip"),
        ("return 1 / 0", "error"),
        ("return False", "error"),
        ("yield", "error"),
    ],
)
def test_how_a_scenario_ends(folder, body, outcome):
    with_plugin(folder, f"@scenario('s', target=False)\ndef s(cell):\n    {body}")
    assert folder.scenario("s").cell["outcome"] == outcome


def test_targets_executors_and_reporters_are_plugins_too(folder):
    source = """
class Counting(Workers):
    def run(self, task):
        return {**super().run(task), "metrics": {"counted": 1}}

def reprogate_executors():
    return [Executor("counting", Counting)]

ORACLE = Target("oracle", lambda job: Training([row.label for row in job.eval]))
IDS = Reporter("ids", lambda results: " ".join(cell.id for cell in results.cells))
"""
    flags = ["--target", "oracle", "--executor", "counting", "--report", "ids=ids.txt"]
    ran = with_plugin(folder, source).scenario("clean-training", *flags)
    assert (ran.code, ran.cell["metrics"]) == (0, {"counted": 1})
    assert (folder.path / "ids.txt").read_text() == "clean-training/oracle/current/cpu"


def test_the_python_api_does_what_run_does(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder.path / "cache"))
    config = folder.toy().mode("phantom").path / "reprogate.toml"
    results = reprogate.run(config=config, targets=["toy"])
    assert results.exit_code == 1
    assert {c.id: c.verdict for c in results.cells} == folder.run("--target", "toy").verdicts
    with pytest.raises(reprogate.UsageError, match="unknown target"):
        reprogate.run(config=config, targets=["tyo"])


def test_every_public_name_loads():
    assert [getattr(reprogate, name).__name__ for name in reprogate.__all__] == reprogate.__all__


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(
        command, cwd=folder.path, env=folder.environ, capture_output=True, text=True
    )


def test_pytest_gives_the_same_verdicts(folder):
    other = '[targets.other]\ncommand = "true {train}"\nrequires = ["absent"]'
    with_plugin(folder, "s = scenario('gone')(lambda cell: None)").mode("phantom")
    assert folder.run("--target", "toy", "--update-baseline").code == 0
    slow = ("backend-parity", "numpy-abi", "onnx-ir-version")  # each run would import torch
    other += "".join(f'\n[[exclude]]\nscenario = "{name}"' for name in slow)
    folder.toy(other).mode("row-in-log")
    verdicts = folder.run().verdicts
    assert {"pass", "regression", "lost"} <= set(verdicts.values())
    ran = run_pytest(folder, "--reprogate")
    assert ran.returncode == 1
    for id, verdict in verdicts.items():
        word = {"pass": "PASSED", "skip": "SKIPPED"}.get(verdict, "FAILED")
        assert f"reprogate::{id} {word}" in ran.stdout

    ran = run_pytest(folder.mode("phantom"), "--reprogate", "-n2", "-k", "missing-label and toy")
    assert (ran.returncode, "2 xfailed" in ran.stdout) == (0, True)


def test_pytest_is_not_green_when_every_cell_skips(folder):
    with_plugin(folder, "s = scenario('idle', requires=['absent'], target=False)(print)")
    ran = run_pytest(folder, "--reprogate", "-k", "idle")
    assert (ran.returncode, "nothing was tested" in ran.stdout) == (1, True)


def test_other_pytest_runs_import_nothing_more(folder):
    folder.write(
        "test_it.py",
        """
        import sys

        def test_it():
            loaded = {name for name in sys.modules if name.startswith("reprogate")}
            assert loaded == {"reprogate", "reprogate.pytest_plugin"}
        """,
    )
    assert "1 passed" in run_pytest(folder).stdout
