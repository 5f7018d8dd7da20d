"""`init -- COMMAND` on programs whose training can be observed."""

import json
import os
import shutil
import sys
import tomllib

import pytest

from whole_runs import TOPICS, write_program

pytestmark = pytest.mark.slow

# A file for each class, at an absolute path, in batches that are slow.
BY_CLASS = """
    import json, pathlib, time
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import SGDClassifier
    files = sorted(pathlib.Path(json.load(open("settings.json"))["data"]).glob("*.txt"))
    rows = [(line, n) for n, file in enumerate(files) for line in file.read_text().splitlines()]
    features = HashingVectorizer(n_features=512).transform([text for text, _ in rows])
    model = SGDClassifier()
    for at in range(0, len(rows) * 100, 7):
        model.partial_fit(features[at % len(rows)], [rows[at % len(rows)][1]], classes=[0, 1, 2])
        time.sleep(0.05)
"""


def config(folder):
    return tomllib.loads((folder.path / "reprogate.toml").read_text())


@pytest.fixture
def venv(tmp_path_factory):
    """Another venv, which sees this one's packages."""
    home = tmp_path_factory.mktemp("elsewhere")
    os.system(f"{sys.executable} -m venv --without-pip {home}")
    (own,) = [each for each in sys.path if each.endswith("site-packages")]
    next(home.glob("lib/*/site-packages")).joinpath("own.pth").write_text(own)
    return home / "bin"


def test_make_in_an_active_venv_gives_a_config_that_works_in_another_place(folder, venv):
    write_program(folder.path, "with_sklearn")
    check = f"import sys; assert sys.prefix == '{venv.parent}'"
    folder.write("Makefile", f'all:\n\tpython -c "{check}"\n\tpython train.py\n'.encode())
    folder.environ["PATH"] = os.pathsep.join([str(venv), os.defpath])
    assert folder.cli("init", "--", "make").code == 0
    assert config(folder) == {
        "targets": {"make": {"command": "make"}},
        "envs": {"mine": {"interpreter": "python"}},
    }
    assert not (folder.path / "model.joblib").exists()
    folder.path = shutil.copytree(folder.path, venv.parent / "clone")
    assert folder.run().verdicts == {"own-run/make/mine/cpu": "pass"}


def test_a_long_job_gets_max_batches_and_an_outside_interpreter_a_variable(folder, venv):
    for topic, words in TOPICS.items():
        (venv.parent / f"{topic}.txt").write_text(words.replace(" ", " please\n"))
    folder.write("settings.json", json.dumps({"data": str(venv.parent)}))
    folder.write("fit.py", BY_CLASS)
    ran = folder.cli("init", "--patience", 1, "--", venv / "python", "fit.py")
    assert ran.code == 0 and "it takes over 1 s" in ran.err, ran.out + ran.err
    assert config(folder) == {
        "targets": {"fit": {"command": "python fit.py", "max_batches": 20}},
        "envs": {"mine": {"interpreter": "{env:REPROGATE_PYTHON}"}},
    }
    folder.environ["XDG_CACHE_HOME"] += "-on-another-machine"
    assert "Set the variable REPROGATE_PYTHON" in folder.run().refusal()


def test_a_fault_is_shown_and_no_private_argument_is_written(folder):
    write_program(
        folder.path,
        "with_sklearn",
        ['fit_transform(train["text"])', 'fit(frame["text"]).transform(train["text"])'],
    )
    ran = folder.cli("init", "--", sys.executable, "train.py", "--customer", "Brindlewood")
    assert ran.code == 1 and "data-leak" in ran.out
    command = config(folder)["targets"]["train"]["command"]
    assert command.startswith("python train.py ") and "Brindlewood" not in command
