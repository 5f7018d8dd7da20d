"""How many silent bugs the default gate catches, and how many correct programs it rejects.

The peer is the usual smoke test: the script exits 0, and its accuracy on the same rows holds.
"""

from collections import Counter

import pytest

from mutants import write_program
from mutants.edits import BUGS, REWRITES
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly

PEER_FLOOR = 0.95  # each unchanged program scores 1.00


def judge(folder, program, edits):
    """Give the failed cells of the default gate, and whether the peer objects too."""
    config = write_program(folder, program, edits).path / "reprogate.toml"
    # Ungated, since the rerun of each failure would only tell `fail` from `flaky`. Both are red.
    results = run_quietly(Request(config=config, gated=False))
    control = results.cells[0]
    assert control.scenario == "clean-training" and "exception" not in str(control.signature), (
        control
    )
    assert not [cell for cell in results.cells if cell.outcome == "error"]
    failed = {cell.scenario: cell.fault for cell in results.cells if cell.outcome == "fail"}
    return failed, control.metrics.get("accuracy", 0) < PEER_FLOOR


@pytest.fixture
def judge_all(folder, capsys):
    def run(edits_by_program):
        counts = Counter()
        for program, edits in edits_by_program.items():
            for name, each in edits.items():
                failed, peer = judge(folder, program, each)
                counts.update(programs=1, gate=bool(failed), peer=peer)
                red = ", ".join(f"{scenario} ({fault})" for scenario, fault in failed.items())
                with capsys.disabled():
                    print(f"{program}, {name}: peer {'red' if peer else 'green'}; {red or 'green'}")
        with capsys.disabled():
            print(f"\nred, of {counts['programs']}: gate {counts['gate']}, peer {counts['peer']}")
        return counts

    return run


def test_bugs(judge_all):
    counts = judge_all(BUGS)
    assert counts["gate"] == counts["programs"]


def test_rewrites(judge_all):
    assert judge_all(REWRITES)["gate"] == 0
