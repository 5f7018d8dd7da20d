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


def test_a_signature_that_was_stored_with_a_private_word_is_still_known(folder):
    folder.write("train.py", (HERE / "private_words.py").read_text())
    folder.write("customer", "Quillfeather")
    command = "python train.py {train} {eval} {predictions}"
    folder.write("reprogate.toml", f'[targets.t]\ncommand = "{command}"')
    baseline = folder.write("old.json", (HERE / "baseline-1-private.json").read_bytes())
    assert "Quillfeather" in baseline.read_text()
    flags = ["--scenario", "clean-training", "--scenario", "empty-text-rows[empty]"]
    ran = folder.run(*flags, "--baseline", baseline)
    assert (ran.code, list(ran.verdicts.values())) == (0, ["pass", "known"])
    folder.write("customer", "Marrowgate")
    assert list(folder.run(*flags, "--baseline", baseline).verdicts.values())[1] != "known"
