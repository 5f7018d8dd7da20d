"""Every command that reads a data file takes the same flags, and so does `reprogate.run`."""

import dataclasses
import inspect
import sys

import pytest
import typer.main

import reprogate
from reprogate.cli.app import app
from reprogate.data.options import ReadOptions

NAMES = {field.name for field in dataclasses.fields(ReadOptions)}
# No guess finds this separator. Row 19 has no label.
ROWS = "text~label\n" + "good one~a\nbad one~b\n" * 9 + "odd one~\n"


@pytest.mark.parametrize("name", ["run", "check", "reduce", "triage"])
def test_each_command_has_every_flag(name):
    assert {each.name for each in typer.main.get_command(app).commands[name].params} >= NAMES


def test_the_function_has_every_keyword():
    assert set(inspect.signature(reprogate.run).parameters) >= NAMES


def test_the_advice_to_name_the_separator_works_everywhere(folder, monkeypatch):
    file, log = folder.write("d.csv", ROWS), "IndexError: Target 4294967295 is out of bounds."
    assert "--separator" in folder.cli("triage", "-", "--data", file, stdin=log).refusal()
    flags = [file, "--separator", "~", "--json", "-"]
    (diagnosis,) = folder.cli("triage", "-", "--data", *flags, stdin=log).document["diagnoses"]
    assert diagnosis["confirmation"]["rows"] == [19]
    assert "--separator '~'" in diagnosis["next"][0]
    assert folder.cli("check", *flags).document["findings"][0]["rows"] == [19]
    fails = [sys.executable, "-c", "import sys; assert '~\\n' not in open(sys.argv[1]).read()"]
    reduced = folder.cli("reduce", *flags, "--out", "o.csv", "--", *fails, "{data}")
    assert reduced.document["rows"] == [19]
    monkeypatch.setenv("XDG_CACHE_HOME", folder.environ["XDG_CACHE_HOME"])
    config = folder.toy().path / "reprogate.toml"
    (cell,) = reprogate.run(config=config, scenarios=["dataset"], data=file, separator="~").cells
    assert cell.metrics["rows_dropped"] == 1
