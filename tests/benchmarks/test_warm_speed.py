"""The whole matrix of a Trainer script, forked and fresh."""

import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
FIRST_RESULTS = {}


@pytest.mark.parametrize("example", ["trainer_tsv", "trainer"])
@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_a_trainer_script(benchmark, folder, example, isolation):
    shutil.copytree(EXAMPLES / example, folder.path, dirs_exist_ok=True)
    benchmark.group = f"examples/{example}"
    flags = ["--target", "fixed", "--isolation", isolation, "--jobs", 2]
    ran = benchmark.pedantic(folder.run, flags, rounds=3)
    results = [(cell["verdict"], cell["metrics"]) for cell in ran.cells.values()]
    assert ran.code == 0 and results == FIRST_RESULTS.setdefault(example, results)
