"""When a fall between runs of one command is believed."""

import random

import pytest

from reprogate.api.stages import Stages
from reprogate.gate.run_falls import worsening


def run(score, seed, rows=2000, **fields):
    rng = random.Random(seed)
    marks = "".join("9" if rng.random() < score else "0" for _ in range(rows))
    measured = {"score": marks.count("9") / rows, "marks": {"order": marks}, "evaluated": rows}
    return Stages(trained=1, metric="accuracy", signs=f"{seed:02x}"[-2:], **measured, **fields)


@pytest.mark.parametrize("spread", [0.005, 0.03, 0.08])
def test_reruns_of_an_unseeded_program_are_green_however_much_its_seed_matters(spread):
    rng = random.Random(0)
    runs = [run(rng.gauss(0.75, spread), seed, 1000) for seed in range(800)]
    red = [worsening(runs[at], runs[at + 1 : at + 4]) for at in range(0, 800, 4)]
    assert sum(map(bool, red)) <= (3 if spread > 0.05 else 0)


@pytest.mark.parametrize("scores", [(0.83, 0.83, 0.83), (0.5, 0.7, 0.6)])
def test_a_steady_fall_or_a_large_one_is_red_after_a_change(scores):
    runs = [run(each, seed, 5000, code={"file": "new"}) for seed, each in enumerate(scores, 1)]
    assert "run again, it gave" in worsening(run(0.9, 0, 5000), runs)


def test_scores_under_another_limit_of_batches_are_not_compared():
    assert worsening(run(0.9, 0), [run(0.5, 0)])
    assert not worsening(run(0.9, 0), [run(0.5, 0, max_batches=20)])
