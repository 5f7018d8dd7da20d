import json

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from reprogate.data.checks.flagged import KINDS
from reprogate.project.plugins import load_catalogue
from reprogate_fixtures import path

CLEAN = [(f"message number {n}", "ab"[n % 2]) for n in range(20)]


def check(folder, rows, *flags):
    folder.write("d.csv", ("text,label\n" + "".join(f"{t},{c}\n" for t, c in rows)).encode())
    return folder.cli("check", "d.csv", "--json", "-", *flags)


def found(ran):
    return {finding["id"]: finding["rows"] for finding in ran.document["findings"]}


def test_clean_data_has_no_finding(folder):
    ran = folder.cli("check", path("clean.csv"), "--json", "-")
    assert (ran.code, found(ran)) == (0, {})
    assert ran.document["classes"] == {"account": 8, "billing": 8, "delivery": 8}


def test_the_faulty_fixture(folder):
    ran = folder.cli("check", path("faulty.csv"), "--json", "-")
    assert ran.code == 1
    assert found(ran) == {
        "missing-label": [5, 18],
        "empty-text": [10, 23],
        "null-like-label": [14, 21],
        "label-spelling": [24],
        "rare-class": [14, 21, 24],
    }
    assert "5 (line 6), 18 (line 19)" in ran.err


@pytest.mark.parametrize(
    ("extra", "flags", "expected", "code"),
    [
        (
            [("x", " "), ("y", "nan"), ("z", "?")],
            ["--missing", "?"],
            {"missing-label": [21, 22, 23]},
            1,
        ),
        ([("\u00a0\u3000", "a")], [], {"empty-text": [21]}, 1),
        ([('"Hello', "a"), ('it is 15"', "b"), ('"yes, do"', "a")], [], {"stray-quote": [21]}, 0),
        ([("one, two", "a")], [], {"malformed-row": [21]}, 1),
        (
            [("word " * 513, "a"), ("word " * 512, "a"), ("字" * 600, "b")],
            [],
            {"long-text": [21, 23]},
            0,
        ),
        ([(f"n{n}", "NA") for n in range(5)], [], {"null-like-label": [21, 22, 23, 24, 25]}, 0),
        ([CLEAN[3]], [], {"duplicate-text": [21]}, 0),
        ([(CLEAN[3][0], "a")], [], {"conflicting-labels": [4, 21], "duplicate-text": [21]}, 0),
    ],
)
def test_findings(folder, extra, flags, expected, code):
    ran = check(folder, CLEAN + extra, *flags)
    assert (ran.code, found(ran)) == (code, expected)


def test_one_class_is_an_error(folder):
    ran = check(folder, CLEAN[::2])
    assert (ran.code, list(found(ran))) == (1, ["single-class"])


@pytest.mark.parametrize(("first", "rows"), [(0, None), (1, list(range(2, 21, 2)))])
def test_integer_labels_should_start_at_zero(folder, first, rows):
    numbered = [(text, first + n % 2) for n, (text, _) in enumerate(CLEAN)]
    assert found(check(folder, numbered)).get("label-range") == rows


def test_long_text_in_real_tokens_ignores_the_tokenizers_own_truncation(folder):
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    truncation = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    folder.write(
        "t/tokenizer.json", json.dumps(json.loads(tokenizer.to_str()) | {"truncation": truncation})
    )
    rows, limit = [*CLEAN, ("a.b.c.d", "a")], ["--max-tokens", 6]
    assert found(check(folder, rows, *limit)) == {}
    assert found(check(folder, rows, *limit, "--tokenizer", "t")) == {"long-text": [21]}
    assert "not a Hugging Face" in check(folder, rows, "--tokenizer", "d.csv").refusal()


def test_an_evaluation_file(folder):
    folder.write(
        "e.jsonl", '{"Text": "new", "label": "c"}\n{"Text": "message number 1", "label": "b"}\n'
    )
    ran = check(folder, CLEAN, "--eval", "e.jsonl")
    assert (ran.code, found(ran)) == (1, {"unseen-label": [1], "eval-overlap": [2]})


def test_text_is_printed_only_when_asked_for(folder):
    quiet, loud = (folder.cli("check", path("faulty.csv"), *flag) for flag in ([], ["--show-text"]))
    for private in ("Who do I talk", "Billing"):
        assert private not in quiet.out and private in loud.out


def test_clean_writes_the_usable_rows_and_lists_the_others(folder):
    original = folder.write("in.csv", path("faulty.csv").read_bytes()).read_bytes()
    folder.cli("check", "in.csv", "--clean", "out.csv")
    assert (folder.path / "in.csv").read_bytes() == original
    assert (folder.path / "out.csv.dropped.csv").read_text().split() == [
        "row,line,findings",
        *("5,6,missing-label", "10,11,empty-text", "18,19,missing-label", "23,24,empty-text"),
    ]
    again = folder.cli("check", "out.csv", "--json", "-")
    assert (again.code, again.document["rows"]) == (0, 27)
    assert "would overwrite" in folder.cli("check", "in.csv", "--clean", "./in.csv").refusal()
    assert "Name it *.csv" in folder.cli("check", "in.csv", "--clean", "o.xlsx").refusal()


def test_every_finding_names_a_fault_of_the_catalogue():
    assert all(map(load_catalogue().fault_found_by, KINDS))


def test_public_data_sets_give_their_true_counts(folder, corpus):
    manifest = json.loads((corpus / "data" / "manifest.json").read_text())
    assert manifest
    for known in manifest:
        columns = ["--text", known["text"], "--label", known["label"]]
        report = folder.cli(
            "check", corpus / "data" / known["file"], *columns, "--json", "-"
        ).document
        counts = {
            each["id"]: each["count"] for each in report["findings"] if each["severity"] == "error"
        }
        assert (report["rows"], len(report["classes"])) == (known["rows"], known["classes"])
        expected = {"missing-label": known["missing_label"], "empty-text": known["empty_text"]}
        assert counts == {id: count for id, count in expected.items() if count}
