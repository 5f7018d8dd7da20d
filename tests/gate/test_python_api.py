import dataclasses
import inspect

import pytest

import reprogate
from reprogate.data.options import ReadOptions
from reprogate.gate.request import Request


def test_the_python_api_does_what_run_does(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder.path / "cache"))
    config = folder.toy().mode("phantom").path / "reprogate.toml"
    results = reprogate.run(config=config, targets=["toy"])
    assert results.exit_code == 1
    assert {c.id: c.verdict for c in results.cells} == folder.run("--target", "toy").verdicts
    with pytest.raises(reprogate.UsageError, match="unknown target"):
        reprogate.run(config=config, targets=["tyo"])


def test_each_keyword_is_a_field_of_the_request():
    fields = {field.name for each in (Request, ReadOptions) for field in dataclasses.fields(each)}
    assert inspect.signature(reprogate.run).parameters.keys() - fields == {"show_private"}


def test_every_public_name_loads():
    for name in reprogate.__all__:
        assert getattr(reprogate, name).__name__.removeprefix("reprogate.api.") == name
