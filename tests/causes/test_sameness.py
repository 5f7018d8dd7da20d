import pytest

from reprogate.causes.signature import FailureKey, same_failure, signature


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
    pair = [FailureKey(signature("exception", message)) for message in (one, other)]
    assert same_failure(*pair, ignore_counts=True) is same


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (FailureKey("old words", "a-fault"), FailureKey("new words", "a-fault"), True),
        (FailureKey("old words", "a-fault"), FailureKey("new words", "b-fault"), False),
        (FailureKey("old words"), FailureKey("new words"), False),
        (
            FailureKey("lib 1.4 broke", release="1.4"),
            FailureKey("lib 1.5 broke", release="1.5"),
            True,
        ),
        (FailureKey("2 failed", None, ["a", "b"]), FailureKey("1 failed", None, ["b"]), True),
        (FailureKey("1 failed", None, ["a"]), FailureKey("1 failed", None, ["b"]), False),
    ],
)
def test_across_releases_the_wording_may_change(one, other, same):
    assert same_failure(one, other, across_releases=True) is same


def test_with_no_option_only_the_signature_counts():
    assert same_failure(FailureKey("Target 3", "a-fault"), FailureKey("Target 3", "b-fault"))
    assert not same_failure(FailureKey("Target 3", "a-fault"), FailureKey("Target 4", "a-fault"))
