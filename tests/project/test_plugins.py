import pytest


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
    line = folder.plugin(source).cli("run").refusal()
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
    folder.plugin(f"@scenario('s', target=False)\ndef s(cell):\n    {body}")
    assert folder.scenario("s").cell["outcome"] == outcome


def test_targets_executors_and_reporters_are_plugins_too(folder):
    source = """
class Counting(Workers):
    def run(self, task):
        return {**super().run(task), "metrics": {"counted": 1}}

def reprogate_executors():
    return [Executor("counting", Counting)]

def train(job):
    def nearest(text):
        return max(job.train, key=lambda row: len({*row.text.split()} & {*text.split()})).label

    return Training([nearest(row.text) for row in job.eval])

NEAREST = Target("nearest", train)
IDS = Reporter("ids", lambda results: " ".join(cell.id for cell in results.cells))
"""
    flags = ["--target", "nearest", "--executor", "counting", "--report", "ids=ids.txt"]
    ran = folder.plugin(source).scenario("clean-training", *flags)
    assert (ran.code, ran.cell["metrics"]) == (0, {"counted": 1})
    assert (folder.path / "ids.txt").read_text() == "clean-training/nearest/current/cpu"
