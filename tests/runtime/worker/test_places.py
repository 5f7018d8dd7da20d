"""Each failure shows the last line of the user's own code."""

import pytest

from reprogate.runtime.final_error import final_error

pytestmark = pytest.mark.slow

HELPER = """
    import ctypes, json, time

    def load(how):
        if how == "segfault":
            ctypes.string_at(0)
        if how == "hang":
            time.sleep(600)
        try:
            json.loads("{")
        except ValueError as error:
            if how == "chained":
                raise RuntimeError("bad settings") from error
            raise

    def fit(train):
        load(open("mode").read())
"""
LINES = {
    "library": (10, 'json.loads("{")'),
    "chained": (13, "raise Run"),
    "segfault": (6, "ctypes."),
}
TARGETS = {
    "command": 'command = "python train.py {train}"',
    "fixed paths": 'command = "python train.py"\ntrain = "t.csv"',
    "launcher": 'command = "python launch.py {train}"',
    "function": 'function = "lib.helper:fit"',
}


def project(folder, kind, how):
    folder.write("lib/helper.py", HELPER)
    folder.write("train.py", "from lib import helper\nhelper.fit(None)")
    launch = "import subprocess, sys\nsubprocess.run([sys.executable, 'train.py'], check=True)"
    folder.write("launch.py", launch)
    folder.write("reprogate.toml", f"[targets.t]\n{TARGETS[kind]}")
    return folder.mode(how)


@pytest.mark.parametrize("how", LINES)
@pytest.mark.parametrize("kind", TARGETS)
def test_the_place_is_the_same_for_every_kind_of_target(folder, kind, how):
    cell = project(folder, kind, how).scenario("clean-training").cell
    assert cell["where"] == {"file": "lib/helper.py", "line": LINES[how][0]}
    assert cell["source_line"].startswith(LINES[how][1])


def test_a_function_that_changes_its_folder_is_placed_from_the_configs(folder):
    folder.write("lib/helper.py", "import os\ndef fit(train):\n    os.chdir('lib')\n    1 / 0")
    folder.write("reprogate.toml", f"[targets.t]\n{TARGETS['function']}")
    cell = folder.scenario("clean-training").cell
    assert (cell["where"], cell["source_line"]) == ({"file": "lib/helper.py", "line": 4}, "1 / 0")


def test_a_function_that_hangs_shows_where_it_stood(folder):
    cell = project(folder, "function", "hang").scenario("clean-training", "--timeout", 3).cell
    assert (cell["fault"], cell["where"]["line"]) == ("hang", 8)


def test_there_is_no_place_without_a_frame_of_the_users(folder):
    assert folder.toy().mode("phantom").scenario("missing-label-key[]").cell["where"] is None
    assert folder.scenario("unseen-label", "--target", "torch-naive").cell["where"] is None


def test_every_report_and_github_show_it(folder):
    files = [word for kind in ("junit", "html", "markdown") for word in (f"--{kind}", kind)]
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(folder.path.parent)}
    project(folder, "command", "chained")
    out = folder.cli("run", "--scenario", "clean-training", *files, env=github).out
    for text in (out, *((folder.path / kind).read_text() for kind in files[1::2])):
        assert "lib/helper.py:13: raise RuntimeError(" in text
    (command,) = [line for line in out.splitlines() if line.startswith("::")]
    assert command.startswith(
        f"::error file={folder.path.name}/lib/helper.py,line=13,title=fail%3A clean-training/t/"
    )
    assert "::error: RuntimeError: bad settings%0Awhere: " in command


def test_for_dotnet_it_is_the_first_frame_of_the_users_assembly():
    trace = (
        "Unhandled exception. System.ArgumentException: no such column\n"
        "   at Microsoft.ML.Data.Schema.Get(String name) in /_/src/Schema.cs:line 9\n"
        "   at Trainer.Fit(IDataView rows) in C:\\src\\Trainer.cs:line 30\n"
        "   at Program.<Main>$(String[] args) in C:\\src\\Program.cs:line 4\n"
    )
    assert final_error(trace, "").frames[-1] == ("C:\\src\\Trainer.cs", 30)
