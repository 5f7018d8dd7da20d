import json
import os
import shlex
from pathlib import Path

import pytest

from reprogate_fixtures import path

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("run --scenario missing-lable-key", "Did you mean 'missing-label-key'?"),
        ("run --scenario empty-text-rows[whitespce]", "Did you mean 'whitespace'?"),
        ("run --target troch", "Did you mean 'torch'?"),
        ("run --env curent", "Did you mean 'current'?"),
        ("run --device cdua", "Did you mean 'cuda'?"),
        ("run --isolation forked", "Did you mean 'fork'?"),
        ("run --executor lcoal", "Did you mean 'local'?"),
        (f"run --data {path('clean.csv')} --label lable", "Did you mean 'label'?"),
        ("run --scenario dataset", "Add --data"),
        ("run --text 0", "Add --data"),
        ("run --data absent.csv", "absent.csv does not exist"),
        ("run --data .", "Is a directory"),
        ("run --jobs 0", "1 or more"),
        ("run --timeout nan", "above 0"),
        ("run --config absent.toml", "absent.toml does not exist"),
        ("run --json .", "it is a folder"),
        ("run --json same --html same", "would overwrite"),
        (f"run --data {path('clean.csv')} --json {path('clean.csv')}", "would overwrite"),
        ("repro long-txt", "Did you mean 'long-text'?"),
        ("list fautls", "Did you mean 'faults'?"),
        ("report absent.json", "absent.json does not exist"),
    ],
)
def test_bad_flags_get_one_line(folder, arguments, expected):
    assert expected in folder.cli(*arguments.split()).refusal()


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            'basline = "b"',
            "unknown key 'basline' in config reprogate.toml. Did you mean 'baseline'?",
        ),
        ('[targets.t]\ncomand = "x"', "Did you mean 'command'?"),
        ('[targets.t]\ncommand = "x {trian}"', "Did you mean 'train'?"),
        ('[targets.t]\ncommand = "x"', "put {train} in"),
        ('[targets.t]\ncommand = "x {train} | tee"', "without a shell"),
        ('[targets.t]\ncommand = "x \'{train}"', "cannot be split"),
        ('[targets.t]\ncommand = "x {train}"\nfunction = "a:b"', "exactly one"),
        ('[targets.t]\ncommand = "x {train}"\nrefusal = "("', "not a regular expression"),
        ('[targets.t]\ncommand = "x {train}"\nrefusal = ".*"', "matches any message"),
        ('[targets.t]\ncommand = "x"\ntrain = "../t.csv"', "inside the config's folder"),
        ('[targets.t]\nfunction = "train.py"', "module:function"),
        ('[targets."a/b"]\nfunction = "a:b"', "cannot name a target"),
        ('[targets.torch]\nfunction = "a:b"', "duplicate target"),
        ("[targets.mine]", "no `command` or `function`"),
        ("[envs.old]", "needs `interpreter`"),
        ('devices = "cpu"', "devices: Input should be a valid list"),
        ("devices = [", "not valid TOML"),
    ],
)
def test_bad_config_gets_one_line(folder, config, expected):
    folder.write("reprogate.toml", config)
    assert expected in folder.cli("run").refusal()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_is_found_in_pyproject_from_a_subfolder(folder, encoding):
    config = '[tool.reprogate.targets.mine]\r\ncommand = "é {train}"'
    folder.write("pyproject.toml", config.encode(encoding))
    folder.path = folder.write("src/x", "").parent
    listed = folder.cli("list", "targets", "--json", "-").document["targets"]
    assert listed[0] == {"id": "mine", "about": "é {train}"}


def test_list_names_every_kind(folder):
    listed = folder.cli("list").out.split()
    assert {"missing-label-key", "label-out-of-range", "ort-naive"} <= set(listed)
    assert "uint32" in folder.cli("list", "faults").out


def test_init_writes_a_config_whose_every_example_is_valid(folder):
    assert folder.cli("init").code == 0
    assert "already configures" in folder.cli("init").refusal()
    config = folder.path / "reprogate.toml"
    lines = config.read_text().splitlines()[2:]
    config.write_text("\n".join(line.removeprefix("# ") for line in lines))
    folder.write("ci/my_repros.py", "def reprogate_scenarios(): return []")
    listed = folder.cli("list", "targets", "--json", "-").document["targets"]
    assert [target["id"] for target in listed[:2]] == ["script", "warm"]


def test_a_red_cell_shows_error_cause_fix_and_a_command_that_reruns_it_alone(folder):
    out = folder.toy().mode("row-in-log").cli("run", "--scenario", "missing-label-key").out
    assert "error:   IndexError: Target 4294967295" in out and "cause:" in out and "fix:" in out
    rerun = next(line for line in out.splitlines() if "rerun:" in line)
    assert folder.run(*shlex.split(rerun)[3:]).cell["id"] == "missing-label-key/toy/current/cpu"
    assert "\x1b" not in out


@pytest.mark.parametrize("kind", ["config", "results", "baseline"])
def test_the_published_schemas_are_current(folder, kind):
    published = json.loads((DOCS / "schemas" / f"{kind}.json").read_text())
    assert json.loads(folder.cli("schema", kind).out) == published, "run: make generated"


def test_output_that_nobody_reads_costs_neither_the_reports_nor_the_exit_code(folder):
    reader, writer = os.pipe()
    os.close(reader)
    process = folder.toy().start(
        "run", "--scenario", "long-text", "--json", "r.json", stdout=writer
    )
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    assert json.loads((folder.path / "r.json").read_text())["exit_code"] == 0
