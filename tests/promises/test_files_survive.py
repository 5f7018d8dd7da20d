"""Nothing of the user's changes, whatever their program writes and whichever command runs it."""

import json
import os
import subprocess
import sys

import pytest

from snapshots import snapshot

COMMAND = ["python", "train.py", "train.csv", "test.csv", "out.json"]
SAVES_EVERYWHERE = """
    import os, pathlib, shutil, subprocess
    import project_paths
    home = pathlib.Path.home()
    places = ["model.json", "linked/model.json", "link.json", "../beside/model.json"]
    places += [home / "model.json", home / ".cache/new/vocabulary", project_paths.MODELS / "best"]
    places += [os.environ["ABSOLUTE"], ".venv/lib/installed.py", "hard-link.json"]
    for place in map(pathlib.Path, places):
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text("trained on other rows")
    shutil.rmtree("checkpoints")
    os.rename("logs", "logs-old")
    os.chmod("notes.txt", 0o600)
    os.utime("notes.txt", (0, 0))
    subprocess.run("git add -A && git commit -qm experiment", shell=True, check=True)
    import lib
    assert all(" " in row["text"] for row in train), "one word"
"""


@pytest.fixture
def user(folder, index):
    """A project, a home folder and the places around them, with the files of a real training."""
    top = folder.path
    folder.path = top / "project"
    names = ["model.json", "notes.txt", "models/best", "checkpoints/1/weights", "logs/run"]
    names += ["../store/model.json", "../beside/model.json", "../home/model.json", "../absolute"]
    for name in (*names, ".venv/lib/installed.py"):
        folder.write(name, "the user's own")
    (folder.path / "linked").symlink_to("../store")
    (folder.path / "link.json").symlink_to(top / "store/model.json")
    os.link(top / "absolute", folder.path / "hard-link.json")
    folder.word_counts(after=SAVES_EVERYWHERE, config=False)
    folder.write("bad.csv", (folder.path / "test.csv").read_text() + "boom,red\n")
    folder.write(
        "project_paths.py",
        "import pathlib\nMODELS = pathlib.Path(__file__).resolve().parent / 'models'",
    )
    for version in ("1.0", "1.1", "1.2"):
        index.add("lib", version, "from json import gone" * (version == "1.2"))
    python = index.venv(top / "venv", "lib==1.0")
    next(top.glob("venv/lib/*/site-packages")).joinpath("own.pth").write_text(str(folder.path))
    identity = {
        f"GIT_{who}_{what}": "u" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    folder.environ |= {"HOME": str(top / "home"), "ABSOLUTE": str(top / "absolute"), **identity}
    folder.environ["PATH"] = os.pathsep.join([str(python.parent), os.defpath])
    folder.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    script = "git init -q . && git add -A && git commit -qm start"
    subprocess.run(script, shell=True, cwd=folder.path, env=folder.environ, check=True)
    return folder


@pytest.mark.slow
def test_a_whole_project_and_home_folder_are_the_same_after_every_command(
    user, machine, tmp_path_factory
):
    out, top = tmp_path_factory.mktemp("out"), user.path.parent
    before = snapshot(top)
    assert user.cli("init", "--", *COMMAND).code == 0
    before[user.path / "reprogate.toml"] = snapshot(top)[user.path / "reprogate.toml"]
    reduced = ["python", "train.py", "{data}", "test.csv", "out.json"]
    commands = [
        (0, "run", "--scenario", "clean-training", "--scenario", "long-text"),
        (0, "run", "--scenario", "dataset", "--data", "train.csv", "--isolation", "fresh"),
        (0, "run", "--scenario", "clean-training", "--shard", "1/1"),
        (None, "repro", "long-text", "--target", "train", "--env", "mine"),
        (0, "reduce", "bad.csv", "--out", out / "small.csv", "--", *reduced),
        (0, "bisect", "lib", "--good", "1.0", "--bad", "1.2", "--", *COMMAND),
        (0, "check", "train.csv", "--clean", out / "clean.csv"),
        (0, "doctor", "--python", top / "venv", "--probe"),
        (0, "list"),
    ]
    for code, *words in commands:
        ran = user.cli(*words)
        assert code in (None, ran.code), (words, ran.out, ran.err)
        assert snapshot(top) == before, words


@pytest.mark.slow
def test_trying_fixes_changes_only_what_the_first_run_does(folder, index, machine):
    for version, code in (("1.0", "def old(): pass"), ("2.0", "")):
        index.add("lib", version, code)
    python = index.venv(folder.path / "venv", "lib==2.0")
    folder.write("train.py", "open('runs', 'a').write('x')\nimport lib\nlib.old()")
    ran = folder.diagnose("--try-fixes", "--", python, "train.py")
    assert ran.document["remedy"]["pins"] == ["lib==1.0"]
    assert (folder.path / "runs").read_text() == "x"


@pytest.mark.parametrize("kind", ["function", "plugin"])
def test_code_that_runs_inside_a_cell_has_a_workspace_too(folder, machine, kind):
    source = """
        import train
        open("made-on-import", "w").close()

        def fit(frame):
            open("model.json", "w").write("other")
            return lambda texts: train.learn("", list(frame.itertuples(index=False)), texts)
    """
    plugin = """
def run(job):
    import train
    open("model.json", "w").write("other")
    return Training(train.learn("", job.train, [row.text for row in job.eval]))

MINE = Target("mine", run)
"""
    folder.plugin(plugin).write("model.py", source)
    folder.write("model.json", "the user's own")
    if kind == "function":
        folder.write("reprogate.toml", '[targets.mine]\nfunction = "model:fit"')
    folder.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    before = snapshot(folder.path)
    assert folder.scenario("clean-training", "--target", "mine").code == 0
    assert snapshot(folder.path) == before


def test_a_library_that_writes_when_imported_is_not_shared(folder):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", folder.path / "venv"], check=True
    )
    packages = next(folder.path.glob("venv/lib/*/site-packages"))
    (packages / "noisy.py").write_text("open('noisy.log', 'w').close()")
    folder.word_counts(before="import noisy")
    with (folder.path / "reprogate.toml").open("a") as config:
        config.write('[envs.mine]\ninterpreter = "venv"')
    ran = folder.scenario("empty-text-rows", "--scenario", "clean-training", "--jobs", 1)
    assert ran.code == 0 and "importing noisy writes files" in ran.err
    assert not (folder.path / "noisy.log").exists()


def test_each_training_starts_from_the_users_files_and_not_from_anothers(folder):
    caching = """
        import os, tempfile
        for cache in ("rows.json", tempfile.gettempdir() + "/rows.json"):
            assert not os.path.exists(cache)
            json.dump(train, open(cache, "w"))
    """
    assert folder.word_counts(before=caching).scenario("clean-training").code == 0


@pytest.mark.parametrize("place", ["top", "target"])
def test_a_writable_path_is_really_written(folder, place):
    folder.word_counts(after="open('kept.log', 'w').write('x'); open('lost.log', 'w').write('x')")
    config, key = (folder.path / "reprogate.toml").read_text(), 'writable = ["kept.log"]\n'
    folder.write("reprogate.toml", key + config if place == "top" else config + key)
    assert folder.scenario("clean-training").code == 0
    assert [each.name for each in folder.path.glob("*.log")] == ["kept.log"]


@pytest.mark.parametrize(
    "words",
    [
        ["check", "train.csv", "--clean", "mine"],
        ["check", "train.csv", "--json", "mine"],
        ["reduce", "train.csv", "--out", "mine", "--", "false", "{data}"],
        ["reduce", "train.csv", "--out", "new", "--bundle", "mine", "--", "false", "{data}"],
        ["repro", "missing-label-key", "--export", "mine"],
        ["triage", "train.py", "--freeze", "mine"],
        ["run", "--html", "mine"],
        ["diagnose", "--markdown", "mine", "--", "true"],
        ["diagnose", "--markdown", "new", "--", "sh", "-c", "cp mine new"],
        ["bisect", "lib", "--good", "1", "--bad", "2", "--markdown", "mine", "--", "true"],
        ["doctor", "--json", "mine"],
        ["list", "--markdown", "mine"],
    ],
    ids=lambda words: " ".join(words[:4]),
)
def test_no_flag_overwrites_a_file_of_the_users(folder, words):
    folder.word_counts().write("mine", "the user's own")
    ran = folder.cli(*words)
    assert ran.code == 2 and "which reprogate did not write" in ran.err
    assert {each.read_text() for each in folder.path.glob("[mn]*")} == {"the user's own"}


def test_its_own_files_are_replaced_until_somebody_edits_them(folder):
    folder.word_counts().write("mine.csv", "the user's own")
    (folder.path / "train.csv").chmod(0o600)
    words = ["check", "train.csv", "--clean", "clean.csv", "--json", "report.json"]
    assert [folder.cli(*words).code for _ in range(2)] == [0, 0]
    assert (folder.path / "clean.csv").stat().st_mode & 0o777 == 0o600
    folder.write("clean.csv", "edited")
    assert "--overwrite" in folder.cli(*words).refusal()
    assert folder.cli(*words, "--overwrite").code == 0
    assert "in use" in folder.cli(*words[:3], "train.csv", "--overwrite").refusal()
    elsewhere = {"XDG_CACHE_HOME": str(folder.path / "another-machine")}
    assert folder.cli("check", "train.csv", "--json", "report.json", env=elsewhere).code == 0
    assert json.loads((folder.path / "report.json").read_text())["rows"] == 300
