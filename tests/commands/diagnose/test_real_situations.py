"""`diagnose` and `doctor` on real releases that do not fit."""

import json
import os
import subprocess
import sys

import pytest

from reprogate.envs.indexes import find_indexes


def build(folder, packages):
    venv, uv = folder.path / "venv", [sys.executable, "-m", "uv", "-q"]
    environ = os.environ | find_indexes(folder.path).for_uv
    subprocess.run([*uv, "venv", "-p", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "-p", venv, *packages], check=True, env=environ)
    return venv / "bin" / "python"


def test_pandas_built_for_numpy_1(online):
    python = build(online, ["pandas==2.0.3", "numpy==2.0.2"])
    (found,) = online.cli("doctor", "--python", python, "--probe", "--json", "-").document[
        "findings"
    ]
    assert found["fault"] == "numpy-abi" and found["message"].startswith("pandas, import")
    report = online.diagnose("--try-fixes", "--", python, "-c", "import pandas").document
    assert report["diagnoses"][0]["facts"]["caller"] == "pandas"
    assert report["remedy"]["pins"] == ["numpy==1.26.4"]
    assert report["forward"]["pins"][0] == "pandas==2.2.3"


@pytest.mark.parametrize("number", range(8))
def test_the_corpus_of_broken_set_ups(online, corpus, large, number):
    case = json.loads((corpus / "logs" / "situations.jsonl").read_text().splitlines()[number])
    python = build(online, ["--no-deps", *case["packages"]])
    online.write("train.py", case["script"])
    report = online.diagnose("--try-fixes", "--", python, "train.py").document
    found = report["diagnoses"][0]
    assert (found["confidence"], found["facts"].get("package")) == ("likely", case["culprit"])
    assert bool(report["remedy"]) == bool(case["fix_packages"])


def test_an_old_pandas_brings_its_numpy(online):
    python, script = build(online, ["pandas==3.0.2"]), "import pandas; pandas.DataFrame().append"
    pins = online.diagnose("--try-fixes", "--", python, "-c", script).document["remedy"]["pins"]
    assert pins[:2] == ["pandas==1.5.3", "numpy==1.26.4"]
