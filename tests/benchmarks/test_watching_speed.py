"""A training loop under the observer, beside the same loop unwatched."""

import re
import statistics

import pytest

from mutants import write_program
from mutants.edits import PLAIN

TURNS = """
from reprogate import scenario

@scenario("turns", variants=[f"{way}-{n}" for n in range(10) for way in ("plain", "watched")])
def turns(cell):
    trial = cell.trial()
    if cell.variant.startswith("watched"):
        return cell.judge_health(trial)
    cell.train(trial.train, trial.eval)
"""
DIGEST = (
    "weights = torch.cat([each.flatten() for each in model.parameters()])\n"
    "print('weights', hash(tuple(weights.tolist())))\nwrite("
)


@pytest.mark.parametrize("width", [384, 32])
def test_watching(folder, capsys, width):
    """Whole cells are timed, in turns, so the observer's start and its experiments count too."""
    write_program(folder, PLAIN, ["WIDTH = 32", f"WIDTH = {width}", "\nwrite(", f"\n{DIGEST}"])
    folder.write("turns.py", TURNS)
    config = folder.path / "reprogate.toml"
    config.write_text(f'plugins = ["turns.py"]\n{config.read_text()}')
    cells = list(folder.scenario("turns", "--jobs", 1, "--show-private").cells.values())[
        2:
    ]  # the first two import
    assert {cell["outcome"] for cell in cells} == {"pass"}
    assert len({re.search(r"weights -?\d+", cell["log"])[0] for cell in cells}) == 1
    unwatched, watched = (statistics.median(c["seconds"] for c in cells[at::2]) for at in (0, 1))
    with capsys.disabled():
        print(f"\nwidth {width}: {watched:.2f} s watched, {unwatched:.2f} s unwatched")
