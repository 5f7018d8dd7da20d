"""Files that earlier releases wrote. They are never regenerated: every release must open them."""

from pathlib import Path

import pytest

HERE = Path(__file__).with_name("stored")


@pytest.mark.parametrize("regate", [[], ["--baseline", HERE / "baseline-1.json"]])
def test_schema_1(folder, regate):
    ran = folder.cli("report", HERE / "results-1.json", *regate, "--json", "-", "--html", "r.html")
    assert (ran.code, list(ran.verdicts.values())) == (1, ["pass", "known", "regression", "skip"])
    assert ran.cells["stored[passes]/-/bare/cpu"]["curves"] == {"loss": [1.0, 0.5]}


def test_a_shard_of_schema_1(folder):
    ran = folder.cli("report", HERE / "shard-1.json", "--json", "-")
    assert (ran.code, ran.document["shards"]["held"]) == (3, [1])
    assert ran.verdicts == {"stored[a]/-/bare/cpu": "pass"}
