"""Adapters and detectors that a plugin adds."""

import sys

import pytest

PLUGIN = """
from dataclasses import dataclass
from reprogate import Adapter, Detector, Finding, Skip, events

@dataclass
class Filled(events.Event):
    width: int

def attach(textwrap, recorder):
    def before(text, width):
        recorder.record(events.Step())
        return lambda result: recorder.record(Filled(width // len(result)))
    recorder.wrap(textwrap, "fill", before)

def detect(recording):
    for each in recording.events(Filled):
        if each.width == 7:
            raise Skip("seven")
        seen = f"rank {each.rank} in {len({e.process for e in recording.events(Filled)})}"
        yield Finding(None, seen, where=recording.where(each.stack), evidence=[str(8 / each.width)])

ADAPTER, DETECTOR = Adapter("fill", "textwrap", attach), Detector("fill", detect)
"""


def diagnose(folder, program):
    folder.write("mine.py", PLUGIN), folder.write("reprogate.toml", 'plugins = ["mine.py"]')
    folder.write("train.py", f"import os, textwrap\n{program}")
    return folder.diagnose("--", sys.executable, "train.py", env={"RANK": "3"})


def test_each_event_has_its_process_its_rank_and_its_line(folder):
    ran = diagnose(folder, "pid = os.fork()\ntextwrap.fill('a', 4)\npid and os.wait()")
    found = [(each["evidence"], each["where"]["line"]) for each in ran.document["diagnoses"]]
    assert (ran.code, found) == (1, [(["rank 3 in 2 (2.0)"], 3)] * 2)


def test_a_check_that_could_not_run_is_listed(folder):
    ran = diagnose(folder, "textwrap.fill('a', 7)")
    assert {"name": "fill", "status": "not-checked", "reason": "seven"} in ran.document["checks"]
    assert ran.code == 0 and "fill: seven" in ran.err


@pytest.mark.parametrize(
    ("call", "said"),
    [("fill('', 4)", "the adapter fill met"), ("fill('a b', 1)", "the detector fill raised")],
)
def test_an_error_of_the_plugin_is_never_green_and_spares_the_program(folder, call, said):
    ran = diagnose(folder, f"textwrap.{call}\nprint('went on')")
    assert (ran.code, ran.document["exit_code"]) == (3, 0) and "went on" in ran.err
    assert f"{said} ZeroDivisionError" in ran.document["watched"]
