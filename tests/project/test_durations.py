import pytest

from reprogate.errors import UsageError
from reprogate.project.durations import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("0.5s", 0.5),
        ("30 secs", 30),
        (" 10  MINS ", 600),
        ("2hr", 7200),
        ("1h30m", 5400),
        ("1h 30min 5", 5405),
        ("1000000s", 1e6),
    ],
)
def test_a_duration_is_read_in_seconds(text, seconds):
    assert parse_duration("--budget", text) == seconds


@pytest.mark.parametrize("text", ["", "0", "0h0m", "-5", "soon", "5ms", "1d", "1 2", "9" * 400])
def test_anything_else_is_refused_under_the_flags_name(text):
    with pytest.raises(UsageError, match=r"^--timeout .* is not a length of time"):
        parse_duration("--timeout", text)
