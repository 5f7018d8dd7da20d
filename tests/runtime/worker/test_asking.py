import sys

import pytest

from reprogate.runtime.asking import ask


@pytest.mark.parametrize(
    ("script", "reply"),
    [
        ("print('a banner'); print('[1, 2]')", (1, 2)),
        ("print('no JSON')", None),
        ("print(5)", None),
        ("import os; os.abort()", None),
    ],
)
def test_only_a_reply_of_the_right_shape_counts(script, reply):
    assert ask([sys.executable, "-c", script], tuple) == reply


def test_a_child_that_hangs_gives_no_reply():
    late = "import time; time.sleep(60); print('[1, 2]')"
    assert ask([sys.executable, "-c", late], tuple, seconds=0.2) is None
