"""Each task's own faults in a file, and cleaning or reducing it in its format."""

import json
import sys

import pytest

PAIRS = "sentence1,sentence2,label\n" + "".join(
    f"first {n},second {n},{'xy'[n % 2]}\n" for n in range(10)
)
SCORES = "sentence1,sentence2,score\n" + "".join(
    f"first {n},second {n},{n / 4}\n" for n in range(20)
)
GOOD = "".join(f"Ada{n} B-PER\nByron I-PER\nsaid O\n\n" for n in range(6))
SPANS = "".join(
    json.dumps({"text": f"Ada {n} and Bo", "label": [[0, 3, "AB"[n % 2]]]}) + "\n" for n in range(6)
)


def check(folder, content, *flags):
    folder.write("data", content)
    return folder.cli("check", "data", "--json", "-", *flags)


def found(ran):
    return {each["id"]: each["rows"] for each in ran.document["findings"]}


@pytest.mark.parametrize(
    ("content", "code", "findings"),
    [
        (
            PAIRS + "alone, ,x\nundecided,as in SNLI,-\n",
            1,
            {"empty-second-text": [11], "missing-label": [12]},
        ),
        (PAIRS + "second 0,first 0,y\nsecond 1,first 1,y\n", 0, {"reversed-pair": [1, 11]}),
        (
            SCORES + "a,b,high\nc,d,47\ne,f,\n",
            1,
            {"score-not-a-number": [21], "score-range": [22], "missing-label": [23]},
        ),
        (
            "text,a,b,c\n" + "".join(f"text {n},{n % 2},1,0\n" for n in range(12)),
            0,
            {"unused-label": []},
        ),
        (GOOD + "Bo B-PER\nran\n", 1, {"unequal-tags": [7]}),
        (GOOD + "so O\nBo I-PER\n\nAl B-PER\nInc I-ORG\n", 0, {"illegal-tags": [7, 8]}),
        (
            GOOD.replace("B-", "I-") + "Al I-PER\nBo B-PER\n\nso O\nBo B-PER\n",
            0,
            {"illegal-tags": [8]},
        ),
        (
            GOOD.replace("I-", "E-") + "Al S-PER\n\nBo B-PER\nran O\n\nCy B-PER\n",
            0,
            {"illegal-tags": [8, 9]},
        ),
        (
            SPANS
            + '{"text": "Ada", "label": [[1, 9, "A"]]}\n'
            + '{"text": "Bo Cy", "label": [[0, 4, "A"], [3, 5, "B"]]}\n',
            1,
            {"span-outside-text": [7], "spans-overlap": [8]},
        ),
    ],
    ids=["pairs", "reversed", "scores", "unused", "unequal", "IOB2", "IOB1", "BIOES", "spans"],
)
def test_each_fault_is_found_and_errors_are_cleaned_away(folder, content, code, findings):
    ran = check(folder, content, "--clean", "out")
    assert (ran.code, found(ran)) == (code, findings)
    cleaned = folder.cli("check", "out", "--json", "-")
    assert (cleaned.code, cleaned.document["task"]) == (0, ran.document["task"])
    assert cleaned.document["rows"] == ran.document["clean"]["rows"]


def test_a_stray_cell_or_title_among_sets_is_named(folder):
    hot = "text,a,b,c\n" + "".join(f"t{n},{n % 2},{n % 3 % 2},1\n" for n in range(60))
    assert found(check(folder, hot + "u,#REF!,0,1\nv,0,0,0\n")) == {
        "missing-label": [61],
        "empty-label-set": [62],
    }


def test_the_first_line_and_the_json_say_the_task_and_columns(folder):
    ran = check(folder, SCORES)
    assert "task score; text 'sentence1', text pair 'sentence2'" in ran.err.splitlines()[0]
    assert (ran.document["task"], ran.document["text_pair"]) == ("score", "sentence2")


def test_an_unseen_class_is_one_name_and_not_a_new_set(folder):
    folder.write("eval", "text,labels\nu,a|b|c\nv,a|d\n")
    sets = "text,labels\n" + "".join(f"t{n},{['a', 'b', 'c', 'a|b'][n % 4]}\n" for n in range(20))
    assert found(check(folder, sets, "--eval", "eval")) == {"unseen-label": [2]}


def test_clean_refuses_to_drop_most_rows(folder):
    ran = check(folder, PAIRS, "--task", "score", "--clean", "out")
    assert "would drop 10 of 10 rows" in ran.refusal() and not (folder.path / "out").exists()


def test_reduce_keeps_whole_sentences(folder):
    folder.write("data", GOOD + "Quillfeather B-PER\nran\naway O\n\n" + GOOD)
    script = "import sys; [line.split()[1] for line in open(sys.argv[1]) if line.strip()]"
    ran = folder.cli(
        "reduce", "data", "--out", "small", "--", sys.executable, "-c", script, "{data}"
    )
    small = (folder.path / "small").read_text()
    assert ran.code == 0 and "Quill" not in small
    assert [len(line.split()) for line in small.splitlines()] == [2, 1, 2, 0]
