import io
import subprocess
import sys

import pytest

from reprogate.causes.engine import explain_log
from reprogate.project.plugins import load_catalogue

pytestmark = pytest.mark.slow

CATALOGUE = load_catalogue()
EXPORTS = [
    *([name] for name, scenario in CATALOGUE.scenarios.items() if scenario.standalone),
    ["empty-text-rows[whitespace]"],
    ["eval-output-shape", "--target", "ort"],
]


@pytest.mark.parametrize("arguments", EXPORTS, ids=" ".join)
def test_an_exported_script_reproduces_its_fault(folder, arguments):
    assert folder.cli("repro", *arguments, "--export", "out.py").code == 0
    source = (folder.path / "out.py").read_text()
    assert source.startswith("# /// script\n# dependencies") and "reprogate" not in source
    if len(arguments) == 1 and "[" not in arguments[0]:  # test_same_cause.py runs these
        scripts = CATALOGUE.scenarios[arguments[0]].standalone.values()
        assert source in [script.read_text() for script in scripts]
        return
    ran = subprocess.run(
        [sys.executable, "out.py"], cwd=folder.path, capture_output=True, text=True
    )
    named = explain_log(io.BytesIO(ran.stderr.encode()), "log", CATALOGUE).findings
    assert ran.returncode == 1
    if "whitespace" in arguments[0]:  # a silent fault, which raises nothing
        assert ran.stderr == "loss: nan\n"
    else:
        assert named[0].fault == "output-shape"


def test_repro_shows_the_fault_and_then_the_survivor(folder):
    ran = folder.cli("repro", "missing-label-key[]", "--target", "torch")
    assert ran.code == 0
    assert ran.out.index("Target 4294967295") < ran.out.index(
        "dropped 64 training rows with no label"
    )
