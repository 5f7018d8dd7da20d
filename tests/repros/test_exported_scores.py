"""Whether a variant of an exported model is less accurate than another."""

import pytest

from reprogate import Cell, Row

ROWS = [Row(f"text {number}", "ab"[number % 2]) for number in range(200)]


def predictions(wrong):
    return ["ba"[at % 2] if at in wrong else row.label for at, row in enumerate(ROWS)]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ((), range(20), "from 1.000 to 0.900 on 200 rows: 20 rows got worse, and 0 better"),
        (range(20), (), None),
        ((), range(6), None),
        (range(30), range(30, 70), None),
    ],
)
def test_only_a_fall_beyond_chance_counts(tmp_path, before, after, said):
    unused = dict.fromkeys(["variant", "target", "own_rows", "restart", "suspect"])
    cell = Cell(device="cpu", scratch=tmp_path, data="sample", restarted=False, **unused)
    fall = cell.fall(ROWS, predictions(before), predictions(after))
    assert fall == (said and f"accuracy falls {said}")
