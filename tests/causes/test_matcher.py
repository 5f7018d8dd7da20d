import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from reprogate.causes.logs import key_phrases
from reprogate_repros.faults import read_faults

PIECES = [
    *("abcde", "Fg hij", "k", "|", "(", ")", "(?:", "?", "*", "+", "{0,2}", ".", "[a|)]", "[]b(]"),
    *(r"\(", r"\|", r"\\", r"\x41", r"\d", r"\101", "(lmnop|q)", "(?:rstuv)?", "é"),
]


@pytest.mark.parametrize(
    ("pattern", "phrases"),
    [
        (r"Target (?P<n>\d+) is out of bounds", [" is out of bounds"]),
        (r"Found drivers?", ["found driver"]),
        (r"std::bad_alloc|bad (big )?allocation", ["std::bad_alloc", "allocation"]),
        (r"a long phrase|\d+", [""]),
        (r"(?x) spaces mean nothing", [""]),
    ],
)
def test_key_phrases(pattern, phrases):
    assert key_phrases(pattern) == phrases


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join), st.data())
def test_every_match_holds_a_key_phrase(pattern, data):
    assume(not re.search(r"[?*+}]\+", pattern))  # hypothesis cannot draw for a possessive repeat
    try:
        re.compile(pattern)
    except re.error:
        assume(False)
    text = data.draw(st.from_regex(pattern, fullmatch=True)).lower()
    assert any(phrase in text for phrase in key_phrases(pattern))
    # The empty phrase is in every text. Between two literals, something better must be found.
    phrases = key_phrases(f"before ({pattern}) after")
    assert "" not in phrases and any(phrase in f"before {text} after" for phrase in phrases)


def test_no_built_in_pattern_has_to_be_tried_on_the_whole_log():
    patterns = [each for fault in read_faults() for each in (*fault.signatures, *fault.hints)]
    assert len(patterns) > 200
    assert [each for each in patterns if min(map(len, key_phrases(each))) < 8] == []
