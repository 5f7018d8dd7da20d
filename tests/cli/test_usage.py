import itertools
import json
import os
import shlex
from pathlib import Path

import pytest

from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.results import CellResult, Results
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
        ("run --data .", "is a folder, but not one with a folder of texts"),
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


def test_list_names_every_kind(folder):
    listed = folder.cli("list").out.split()
    assert {"missing-label-key", "label-out-of-range", "ort-naive"} <= set(listed)
    assert "uint32" in folder.cli("list", "faults").out
    assert "  environments: ready-reference" in folder.cli("list", "scenarios").out


def test_init_writes_a_config_whose_every_example_is_valid(folder):
    assert folder.cli("init").code == 0
    assert "already configures" in folder.cli("init").refusal()
    config = folder.path / "reprogate.toml"
    lines = config.read_text().splitlines()[2:]
    config.write_text("\n".join(line.removeprefix("# ") for line in lines))
    folder.write("ci/my_repros.py", "def reprogate_scenarios(): return []")
    listed = folder.cli("list", "targets", "--json", "-").document["targets"]
    assert [target["id"] for target in listed[:4]] == ["train", "script", "tables", "warm"]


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


def test_help_groups_the_commands_and_a_bare_call_says_where_to_start(folder):
    groups = folder.cli("--help").out.split("\n\n")
    assert "diagnose" in next(each for each in groups if each.startswith("Why does this fail"))
    assert "reprogate init --" in folder.cli().out


def test_skipped_checks_that_nobody_asked_for_are_one_line_in_every_report(folder):
    keys = [
        CellKey("clean-training", None, None, "mine", "current", "cpu"),
        *(CellKey("fused-kernel-params", sm, None, None, "current", "cpu") for sm in "ab"),
        CellKey("tokenizer-parity", "plain", None, None, "current", "cpu"),
    ]
    outcomes = ["pass", "skip", "skip", "skip"]
    cells = [CellResult.of(k, outcome=o, verdict=o) for k, o in zip(keys, outcomes, strict=True)]
    asked = {"scenarios": ["tokenizer-parity"]}
    folder.write("r.json", Results(cells=cells, required=asked).to_json())
    files = {"--html": "r.html", "--junit": "r.xml", "--markdown": "r.md"}
    piped = folder.cli("report", "r.json", *itertools.chain(*files.items())).out
    on_terminal = folder.cli("report", "r.json", env={"FORCE_COLOR": "1"}).out
    for report in (piped, on_terminal, *((folder.path / f).read_text() for f in files.values())):
        report = report.replace("\\", "")
        assert report.count("fused-kernel-params") == 1 and "tokenizer-parity[plain]" in report
    assert "fused-kernel-params[b]" in folder.cli("report", "r.json", "--verbose").out
