import pytest

from reprogate.causes.sameness import Failure, same_failure
from reprogate.causes.signature import signature


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("bad label in row 1742", "bad label in row 1", True),
        ("13720 rows are blank", "1 row is blank", True),
        ("shapes (2588, 3) and (2587,)", "shapes (1, 1) and (0,)", True),
        ("blank at [5, 9, 12, ...]", "blank at [1]", True),
        ("Target 4294967295 is out of bounds.", "Target 1 is out of bounds.", False),
        ("exited with code 3 and no message", "exited with code 1 and no message", False),
    ],
)
def test_sizes_do_not_change_a_failures_identity(one, other, same):
    pair = [Failure(signature("exception", message)) for message in (one, other)]
    assert same_failure(*pair, ignore_counts=True) is same


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (Failure("old words", "a-fault"), Failure("new words", "a-fault"), True),
        (Failure("old words", "a-fault"), Failure("new words", "b-fault"), False),
        (Failure("old words"), Failure("new words"), False),
        (Failure("lib 1.4 broke", release="1.4"), Failure("lib 1.5 broke", release="1.5"), True),
        (Failure("2 failed", None, ["a", "b"]), Failure("1 failed", None, ["b"]), True),
        (Failure("1 failed", None, ["a"]), Failure("1 failed", None, ["b"]), False),
    ],
)
def test_across_releases_the_wording_may_change(one, other, same):
    assert same_failure(one, other, across_releases=True) is same


def test_with_no_option_only_the_signature_counts():
    assert same_failure(Failure("Target 3", "a-fault"), Failure("Target 3", "b-fault"))
    assert not same_failure(Failure("Target 3", "a-fault"), Failure("Target 4", "a-fault"))
