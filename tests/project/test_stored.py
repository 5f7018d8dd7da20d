"""Files that earlier releases wrote. They are never regenerated: every release must open them."""

import shutil
from pathlib import Path

import pytest

from reprogate.project.stored.signatures import is_same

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


@pytest.fixture(params=["616b72b", "f42cc9a"])
def project(request, folder):
    """A project with the files that one commit wrote for it. Its failure names a customer."""
    for source in ("project", request.param):
        shutil.copytree(HERE / source, folder.path, dirs_exist_ok=True)
    return folder


@pytest.mark.parametrize(
    ("baseline", "flags"), [("baseline.json", []), ("baseline-data.json", ["--data", "rows.csv"])]
)
def test_only_the_recorded_failure_is_known_and_its_words_stay_private(project, baseline, flags):
    stored = (project.path / baseline).read_bytes()
    flags = [*flags, "--baseline", baseline]
    ran = project.run(*flags)
    assert (ran.code, list(ran.verdicts.values())) == (0, ["pass", "known"])
    project.write("customer", "Marrowgate")
    ran = project.run(*flags)
    assert (ran.code, list(ran.verdicts.values())) == (1, ["pass", "regression"])
    project.write("new.json", ran.out)
    again = project.cli("report", "new.json", "--baseline", baseline, "--markdown", "-")
    assert "the baseline has" in again.out
    assert "Quillfeather" not in ran.out + ran.err + again.out + again.err
    assert (project.path / baseline).read_bytes() == stored


@pytest.mark.parametrize(
    ("baseline", "files"),
    [
        ("baseline.json", ["shard-1.json", "shard-2.json"]),
        ("baseline-data.json", ["results-data.json"]),
    ],
)
def test_old_results_are_gated_and_recorded_without_their_private_words(project, baseline, files):
    command = ["report", *files, "--baseline", baseline]
    ran = project.cli(*command, "--json", "-")
    assert (ran.code, list(ran.verdicts.values())) == (0, ["pass", "known"])
    assert "cells changed: 0" in project.cli(*command, "--update-baseline").out
    recorded = (project.path / baseline).read_text()
    assert '"schema": 2' in recorded and "Quillfeather" not in recorded
    assert project.cli(*command).code == 0


def test_a_shape_at_the_end_of_a_message_is_no_checksum():
    assert not is_same("exception: expected [1024]", "exception: cannot reshape [1024]")
