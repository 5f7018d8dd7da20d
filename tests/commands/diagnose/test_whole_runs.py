"""Each fault around the training step is named, and no correct program is blamed."""

import json
import os
import re
import subprocess

import pytest

from reprogate.commands.diagnose.observed_run import observed
from reprogate.project.plugins import load_catalogue
from whole_runs import ASIDES, TOPICS, diagnosed, write_program
from whole_runs.cases import CASES

pytestmark = pytest.mark.slow

NEVER_SKIPPED = ("split", "label-alignment", "truncation", "input-preparation", "learning")
ALL = [(program, name, case) for program, cases in CASES.items() for name, case in cases.items()]


def cases_of(kind):
    chosen = [each for each in ALL if isinstance(each[2], kind)]
    return [pytest.param(program, case, id=f"{program}: {name}") for program, name, case in chosen]


def errors_of(report):
    assert report.observed, report.watched
    return [each for each in report.diagnoses if each.severity == "error"]


@pytest.mark.parametrize(("program", "edits"), cases_of(list))
def test_a_correct_program_is_green_and_its_score_is_recomputed(warm, tmp_path, program, edits):
    report = diagnosed(tmp_path, warm + write_program(tmp_path, program, edits))
    assert [each.evidence for each in errors_of(report)] == []
    assert {
        each.name: each.reason for each in report.checks if each.name in NEVER_SKIPPED
    } == dict.fromkeys(NEVER_SKIPPED, "")
    (printed,) = [each for each in report.scores if each.printed is not None]
    assert printed.value == pytest.approx(printed.printed, abs=0.005)


@pytest.mark.parametrize(("program", "case"), cases_of(tuple))
def test_a_bug_is_named_once_with_its_evidence(warm, tmp_path, program, case):
    fault, evidence, edits = case
    report = diagnosed(tmp_path, warm + write_program(tmp_path, program, edits))
    found = errors_of(report)
    assert [each.fault for each in found] == [fault], (
        [each.evidence for each in found],
        report.account,
    )
    assert evidence in found[0].evidence[0]
    assert found[0].where.file in ("train.py", "predict.py") and found[0].fix


@pytest.mark.parametrize(
    ("program", "edits", "kept"),
    [
        ("plain", CASES["plain"]["exported"], "answers.csv"),
        ("with_sklearn", [], "model.joblib"),
        ("with_transformers", [], "out/model.safetensors"),
    ],
)
def test_a_recording_holds_no_text_and_changes_no_result(
    warm, tmp_path, monkeypatch, program, edits, kept
):
    monkeypatch.chdir(tmp_path)
    words = warm + write_program(tmp_path, program, edits)
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    bare = (tmp_path / kept).read_bytes()
    (tmp_path / kept).unlink()
    with observed(words, os.environ, load_catalogue(), (len, len)) as run:
        lines = [json.loads(line) for each in run.recording.processes for line in each.lines()]
    assert (tmp_path / kept).read_bytes() == bare
    kinds = {line[2].rpartition(".")[2] for line in lines if line[0] == "site"}
    assert kinds >= {"Batch", "Sampled", "Vocabulary"}
    content = json.dumps([line for line in lines if line[0] != "site"]).replace(str(tmp_path), "")
    private = {*TOPICS, *" ".join([*TOPICS.values(), ASIDES]).split()}
    assert private.intersection(re.findall(r"\w+", content.lower())) == set()


@pytest.mark.parametrize(("repeats", "severity"), [(48, "warning"), (150, "error")])
def test_a_files_own_repeats_are_an_error_only_if_many(warm, tmp_path, repeats, severity):
    scripts = write_program(tmp_path, "with_sklearn", ["C=10", "C=1"])
    rows = (tmp_path / "tickets.csv").read_text().splitlines(keepends=True)
    (tmp_path / "tickets.csv").write_text("".join(rows + rows[-repeats:]))
    report = diagnosed(tmp_path, warm + scripts)
    assert [(each.fault, each.severity) for each in report.diagnoses] == [("data-leak", severity)]
    (counts,) = [each.counts for each in report.account if each.stage == "rows"]
    assert counts["both"] > 0.08 * counts["evaluated"]
