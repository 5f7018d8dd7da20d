"""`run`, `diagnose` and `triage` name the same cause for the same failure."""

import re
import sys

import pytest

from reprogate.project.plugins import load_catalogue

CATALOGUE = load_catalogue()
# Each of the reference's faults that a script shows by an error, with its scenario's faults.
SCRIPTS = {
    script: scenario.faults
    for scenario in CATALOGUE.scenarios.values()
    for script in scenario.standalone.values()
    if script.stem != "blank_text"
}
OTHERS = {
    "missing-package": "import fasttext",
    "api-changed": "import numpy\nnumpy.float_",
    "module-shadowed": "from tokenizers import Tokenizer",
    "data-file-not-found": "print('CUDA out of memory, so trying again')\nopen('absent.csv')",
    None: "print('CUDA out of memory, so trying again')\n{}[1j]",
}
SMALL_HEAD = """
import torch
torch.nn.functional.cross_entropy(torch.ones(40, 2, requires_grad=True), torch.arange(40) % 4)
"""


def causes(folder, source):
    """Return what each command says: of the last two, every diagnosis that they are sure of."""
    folder.write("train.py", source.encode())
    folder.write("reprogate.toml", '[targets.t]\ncommand = "python train.py {train}"\nwarm = false')
    ran = folder.scenario("clean-training").cell["fault"]
    diagnosed = folder.diagnose("--", sys.executable, "train.py")
    log = re.split(r"(?m)^The command exited", diagnosed.err)[0]
    triaged = folder.cli("triage", "-", "--json", "-", stdin=log)
    firsts = [next(iter(each.document["diagnoses"]), {}) for each in (diagnosed, triaged)]
    sure = [each["fault"] if each.get("confidence") == "likely" else None for each in firsts]
    return [None if ran == "fails-on-clean-data" else ran, *sure], firsts


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_the_references_faults(folder, script):
    (ran, diagnosed, triaged), firsts = causes(folder, script.read_text())
    assert ran == diagnosed and ran in SCRIPTS[script]
    # A log alone may leave a doubt that the recording settles, but never names another cause.
    assert triaged in (ran, None) and firsts[1]


@pytest.mark.parametrize("fault", OTHERS)
def test_errors_that_no_scenario_provokes(folder, fault):
    folder.write("tokenizers.py", "")
    assert causes(folder, OTHERS[fault])[0] == [fault] * 3


@pytest.mark.slow
def test_run_has_the_observers_evidence_too(folder):
    assert causes(folder, SMALL_HEAD)[0][:2] == ["head-size-mismatch"] * 2
