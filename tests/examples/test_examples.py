import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


def failures(ran):
    return {id: cell["signature"] for id, cell in ran.cells.items() if cell["outcome"] == "fail"}


def test_scikit_learn(folder):
    config = EXAMPLES / "scikit_learn" / "reprogate.toml"
    ran = folder.run("--config", config, "--target", "ordinary", "--target", "fixed")
    assert ran.code == 1
    others = {id for id, verdict in ran.verdicts.items() if verdict not in ("pass", "fail")}
    assert others == {f"training-health/{each}/current/cpu" for each in ("ordinary", "fixed")}
    assert list(failures(ran)) == [
        f"{name}/ordinary/current/cpu"
        for name in ("empty-text-rows[missing]", "missing-label-key", "missing-label-key[nan]")
    ]


def test_the_gate_finds_trainers_silent_nan_class(folder):
    config = EXAMPLES / "trainer" / "reprogate.toml"
    ran = folder.scenario("missing-label-key[]", "--scenario", "clean-training", "--config", config)
    assert list(ran.verdicts.values()) == ["pass", "pass", "fail", "pass"]
    assert failures(ran) == {
        "missing-label-key/ordinary/current/cpu": "wrong result: phantom class 'nan'"
    }


def test_the_fixed_trainer_script_has_its_other_fixes(folder):
    names = ["device-ordinal", "long-text", "null-like-label", "unseen-label"]
    flags = [word for name in names for word in ("--scenario", name)]
    ran = folder.run(
        "--config", EXAMPLES / "trainer" / "reprogate.toml", "--target", "fixed", *flags
    )
    assert list(ran.verdicts.values()) == ["pass"] * 4


def test_the_plugin_installs_and_reaches_another_environment(folder, bare_python):
    source = shutil.copytree(EXAMPLES / "plugin", folder.path / "source")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--no-index", "--target", folder.path / "lib", source], check=True)
    folder.toy(f'[envs.bare]\ninterpreter = "{bare_python}"')
    installed = {"PYTHONPATH": str(folder.path / "lib")}
    ran = folder.scenario("padded-labels", env=installed)
    assert (ran.code, ran.cell["fault"]) == (1, "padded-label")

    script = folder.path / "train.py"
    script.write_text(script.read_text().replace('row["label"]', 'row["label"].strip()'))
    assert folder.scenario("padded-labels", env=installed).code == 0

    source = """
        import sys
        from sklearn.feature_extraction.text import TfidfVectorizer
        vectorizer = TfidfVectorizer()
        vectorizer.fit_transform(open(sys.argv[1]))
        vectorizer.fit_transform(["two words"])
    """
    folder.write("train.py", source), folder.write("rows.txt", "three more words")
    ran = folder.diagnose("--", sys.executable, "train.py", "rows.txt", env=installed)
    (found,) = ran.document["diagnoses"]
    assert (ran.code, found["fault"], found["where"]["line"]) == (1, "vectorizer-refitted", 6)
    assert "had 3 words, and now has 2" in found["evidence"][0]
    folder.write("reprogate.toml", '[targets.t]\ncommand = "python train.py {train}"')
    cell = folder.scenario("training-health", env=installed).cell
    assert (cell["fault"], cell["where"]["line"]) == ("vectorizer-refitted", 6)
