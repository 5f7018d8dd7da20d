import itertools

import pytest

from reprogate.gate.gating import conclude
from reprogate.gate.verdicts import verdict
from reprogate.project.stored.baseline import Recorded
from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.results import CellResult, Results

BEFORE = {
    "none": None,
    "pass": Recorded(outcome="pass"),
    "fail": Recorded(outcome="fail", signature="exception: A"),
}
NOW = {
    "pass": {"outcome": "pass"},
    "fail-a": {"outcome": "fail", "signature": "exception: A"},
    "fail-b": {"outcome": "fail", "signature": "exception: B"},
    "fail-then-pass": {"outcome": "fail", "signature": "exception: B", "passed_on_rerun": True},
    "skip": {"outcome": "skip"},
    "required-skip": {"outcome": "skip", "required": True},
    "error": {"outcome": "error"},
}
TABLE = {
    "none": ["pass", "fail", "fail", "flaky", "skip", "lost", "error"],
    "pass": ["pass", "regression", "regression", "flaky", "lost", "lost", "error"],
    "fail": ["fixed", "known", "regression", "flaky", "lost", "lost", "error"],
}


@pytest.mark.parametrize(("before", "now"), list(itertools.product(BEFORE, NOW)))
def test_every_pair(before, now):
    assert verdict(BEFORE[before], **NOW[now]) == TABLE[before][list(NOW).index(now)]


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ("pass:pass fail:known skip:skip", 0),
        ("fail:known", 0),
        ("pass:pass fail:fail", 1),
        ("pass:fixed", 1),
        ("fail:flaky", 1),
        ("pass:pass skip:lost", 1),
        ("error:error fail:regression", 1),
        ("pass:pass error:error", 3),
        ("skip:skip", 3),
        ("", 3),
    ],
)
def test_exit_code(cells, code):
    key = CellKey("s", None, None, "t", "current", "cpu")
    pairs = [cell.split(":") for cell in cells.split()]
    results = Results(cells=[CellResult.of(key, outcome=o, verdict=v) for o, v in pairs])
    conclude(results)
    assert results.exit_code == code


@pytest.mark.parametrize("variant", [None, "nan"])
@pytest.mark.parametrize("data", [None, "nan", "my [2]: données.csv", "a]"])
@pytest.mark.parametrize("target", [None, "ort"])
def test_an_id_can_be_taken_apart(variant, data, target):
    key = CellKey("missing-label-key", variant, data, target, "current", "cuda:0")
    assert CellKey.parse(key.id, data) == key
