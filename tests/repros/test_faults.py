"""The fault catalogue as data."""

import re
import shutil
from pathlib import Path

import pytest

import reprogate_repros
from reprogate.data.checks.flagged import KINDS
from reprogate_repros.faults import read_faults


@pytest.mark.parametrize("fault", read_faults(), ids=lambda fault: fault.id)
def test_every_fault_is_whole(fault):
    assert fault.cause and fault.fix
    for pattern in (*fault.signatures, *fault.hints, *fault.shows_as, *fault.warnings):
        assert "<<" not in pattern and not re.search(pattern, "epoch 1 of 3 finished"), pattern
    named = [id for reading in fault.readings for id in reading.get("still_possible", ())]
    assert {*fault.check_findings, *named} <= set(KINDS)


def test_one_new_file_is_listed_matched_explained_and_confirmed(folder):
    copy = folder.path / "plugin" / "reprogate_repros"
    shutil.copytree(Path(reprogate_repros.__file__).parent, copy)
    fault = """
        cause = "A class is spelled in two ways."
        fix = "Spell it in one."
        signatures = ['found <<count>> classes, expected fewer']
        check_findings = ["label-spelling"]
        terms = { count = '(?P<found>\\d+)' }
        readings = [{ facts = { found = 3 }, meaning = "One too many." }]
    """
    folder.write(copy / "faults" / "a-new-fault.toml", fault)
    folder.write("d.csv", "text,label\na,spam\nb,spam\nc,Spam\nd,ham\n")
    folder.environ["PYTHONPATH"] = str(copy.parent)
    listed = folder.cli("list", "faults", "--json", "-").document["faults"]
    assert "a-new-fault" in [fault["id"] for fault in listed]
    log = "ValueError: found 3 classes, expected fewer"
    ran = folder.cli("triage", "-", "--data", "d.csv", "--json", "-", stdin=log)
    (found,) = ran.document["diagnoses"]
    assert found["cause"] == "One too many. A class is spelled in two ways."
    assert (found["confirmation"]["status"], found["confirmation"]["rows"]) == ("confirmed", [3])


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("", "'fix'"),
        ("fix = 'f'\nsignature = []", "'signature'"),
        ("fix = 'f'\nhints = 'one'", "takes a list"),
        ("fix = 'f'\nhints = 'one'\nterms = { a = 'b' }", "takes a list"),
        ("fix = 'f'\nhints = ['<<b>>']\nterms = { a = 'b' }", "'b'"),
        ("fix = 'f'\nreadings = [{ meaning = 'm' }]", "needs `facts`"),
        ("fix = ", "line 2"),
    ],
)
def test_a_bad_file_is_named(tmp_path, lines, said):
    (tmp_path / "mine.toml").write_text(f"cause = 'c'\n{lines}\n")
    with pytest.raises(ValueError, match=rf"mine\.toml.*{said}"):
        read_faults(tmp_path)
