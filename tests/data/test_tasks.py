"""Each task's files, in the layouts that people have, give their true rows and classes."""

import json

import pytest

from reprogate.data.checks.inspection import Rules, inspect
from reprogate.data.dataset import read_dataset
from reprogate.data.options import ReadOptions
from reprogate.errors import UsageError

TEXTS = [f"this is message number {n}" for n in range(12)]
OTHERS = [f"and here is reply number {n}" for n in range(12)]
SETS = [["a"], ["b"], ["a", "b"], ["c"], ["b", "c"], ["a", "c"]] * 2
WORDS, TAGS = ["Ada", "Byron", "said", '"', "#hi"], ["B-PER", "I-PER", "O", "O", "O"]


def table(header, rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [header, *rows] if row)


def lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def conll(row, above=""):
    return (above + "".join(row(w, t) + "\n" for w, t in zip(WORDS, TAGS, strict=True)) + "\n") * 3


def read(tmp_path, content, **options):
    (tmp_path / "data").write_text(content)
    return read_dataset(tmp_path / "data", ReadOptions(**options))


def summary(dataset):
    return str(dataset.task), dataset.table.rows, inspect(dataset, Rules()).classes


PAIRS = list(zip(TEXTS, OTHERS, "xy" * 6, strict=True))
WITH_SETS = list(zip(TEXTS, SETS, strict=True))
LAYOUTS = {
    ("single-label pairs", 12, '{"x": 6, "y": 6}'): [
        table(["sentence1", "sentence2", "label"], PAIRS, "\t"),
        table(["Quality", "#1 String", "#2 String"], [(c, a, b) for a, b, c in PAIRS], "\t"),
        table(["Premise", "Hypothesis", "Gold Label"], PAIRS, ";"),
        table(None, PAIRS),
    ],
    ("score pairs", 12, "{}"): [
        table(None, [(a, b, n / 4) for n, (a, b, _) in enumerate(PAIRS)]),
        table(["s1", "s2", "score"], [(a, b, f"{n},5") for n, (a, b, _) in enumerate(PAIRS)], ";"),
    ],
    ("multi-label", 12, '{"a": 6, "b": 6, "c": 6}'): [
        table(["text", *"abc"], [(t, *(int(c in s) for c in "abc")) for t, s in WITH_SETS]),
        table(["text", "labels"], [(t, "|".join(s)) for t, s in WITH_SETS]),
        table(["text", "labels"], [(t, " ".join(s)) for t, s in WITH_SETS]),
        table(["text", "labels"], [(t, f'"{s}"') for t, s in WITH_SETS]),
        lines({"text": t, "intents": s} for t, s in WITH_SETS),
        lines({"text": t, "labels": s, "label_ids": [*map(ord, s)]} for t, s in WITH_SETS),
        lines({"text": t, "cats": dict.fromkeys(s, 1.0)} for t, s in WITH_SETS),
        "".join("".join(f"__label__{c} " for c in s) + f"{t}\n" for t, s in WITH_SETS),
    ],
    ("tokens", 3, '{"O": 9, "B-PER": 3, "I-PER": 3}'): [
        conll(lambda w, t: f"{w} {t}"),
        conll(lambda w, t: f"{t}\t{w}").replace("\n", "\r\n"),
        conll(lambda w, t: f"{w} NN B-NP {t}", "-DOCSTART- -X- -X- O\n\n"),
        conll(lambda w, t: f"{w}\t{t}", "# sent_id = 7\n"),
        lines([{"id": 1, "tokens": WORDS, "pos_tags": [1, 2, 3, 4, 5], "ner_tags": TAGS}] * 3),
        json.dumps({"tokens": [WORDS] * 3, "tags": [TAGS] * 3}),
        table(["text", "labels"], [(" ".join(WORDS), " ".join(TAGS))] * 3, "\t"),
        table(
            ["Sentence #", "Word", "Tag"],
            [
                ("" if at else f"Sentence: {n}", WORDS[at], TAGS[at])
                for n in range(3)
                for at in range(5)
            ],
            "\t",
        ),
    ],
    ("tokens", 3, '{"PER": 3}'): [
        lines([{"text": "Ada Byron said", "label": [[0, 9, "PER"]]}] * 3),
        lines([{"text": "Ada Byron said", "spans": [{"start": 0, "end": 9, "label": "PER"}]}] * 3),
        json.dumps([["Ada Byron said", {"entities": [[0, 9, "PER"]]}]] * 3),
    ],
    ("single-label", 12, '{"x": 6, "y": 6}'): [
        "".join(f"{c} {t}{', too' * (n == 3)}\n" for n, (t, _, c) in enumerate(PAIRS)),
        "% a note\n@RELATION r\n@ATTRIBUTE 'the text' STRING\n@attribute class {x,y}\n@DATA\n"
        + table(None, [(f"'{t}, it\\'s'", c) for t, _, c in PAIRS]),
        lines({"text": t, "label": [c]} for t, _, c in PAIRS),
        table(
            ["text", "cats.x", "cats.y"], [(t, int(c == "x"), int(c == "y")) for t, _, c in PAIRS]
        ),
        table(
            ["label0", "label", "replyContent", "content"],
            [(n % 2 * 3, c, b * 2, a) for n, (a, b, c) in enumerate(PAIRS)],
        ),
    ],
}


@pytest.mark.parametrize(
    ("truth", "content"),
    [pytest.param(t, c, id=f"{t[0]} {n}") for t, all in LAYOUTS.items() for n, c in enumerate(all)],
)
def test_each_layout_is_read_and_written_again(tmp_path, truth, content):
    dataset = read(tmp_path, content)
    assert summary(dataset) == (*truth[:2], json.loads(truth[2]))
    assert [f.id for f in inspect(dataset, Rules()).findings if f.kind.severity == "error"] == []
    assert "message number" in dataset.texts[0].as_py() or "Ada Byron" in dataset.texts[0].as_py()
    for edit in (None, lambda row, column, value: value):
        again = read(tmp_path, dataset.table.source.dump(range(truth[1]), edit).decode())
        assert (again.texts, again.labels) == (dataset.texts, dataset.labels)


@pytest.mark.parametrize(
    "names",
    [
        ["Food, Drink", "Cars, Bikes", "News"],
        ["very negative", "negative", "very positive", "positive"],
    ],
)
def test_a_class_may_have_a_comma_or_a_space(tmp_path, names):
    rows = [(text, names[n % len(names)]) for n, text in enumerate(TEXTS)]
    assert summary(read(tmp_path, table(["text", "label"], rows, "\t")))[2].keys() == set(names)


@pytest.mark.parametrize(
    ("content", "flag", "options"),
    [
        (
            table(["text", "label"], [(t, 1 + n % 2 / 2) for n, t in enumerate(TEXTS)]),
            "--task",
            {"task": "score"},
        ),
        (
            table(["mine", "yours", "label"], PAIRS),
            "--text-pair",
            {"text": "mine", "text_pair": "yours"},
        ),
        (
            table(
                ["sentence_A", "sentence_B", "relatedness_score", "entailment_judgment"],
                [(a, b, 2.5, c) for a, b, c in PAIRS],
            ),
            "--label",
            {"label": "relatedness_score"},
        ),
        (
            table(["text", "spam", "urgent"], [(t, n % 2, n % 3 % 2) for n, t in enumerate(TEXTS)]),
            "--label",
            {"label": ["spam", "urgent"]},
        ),
        (lines([{"tokens": WORDS, "mine": TAGS, "yours": TAGS}] * 3), "--label", {"label": "mine"}),
        (
            json.dumps({"train": [["a b", "x"]] * 3, "test": [["c", "y"]]}),
            "--split",
            {"split": "Train"},
        ),
    ],
)
def test_two_plausible_readings_name_the_flag_that_settles_them(tmp_path, content, flag, options):
    with pytest.raises(UsageError, match=flag):
        read(tmp_path, content)
    assert read(tmp_path, content, **options).table.rows > 2


def test_a_separator_that_few_rows_have_is_none(tmp_path):
    prose = [f"Sentence{n} goes on{', and on' * (n < 2)}" for n in range(9)]
    with pytest.raises(UsageError, match="no separator that fits"):
        read(tmp_path, "\n".join([*prose, ""]))


def test_an_index_counts_in_the_files_own_order(tmp_path):
    for line, label, text in (("__label__x hello\n", "0", "1"), ("hello __label__x\n", "1", "0")):
        dataset = read(tmp_path, line * 2, label=label, text=text)
        assert (dataset.labels[0].as_py(), dataset.table.notes) == ("x", [])


def test_scrubbing_arff_reaches_the_classes_in_its_header(tmp_path):
    content = (
        "@relation secret\n@attribute text string\n@attribute class {ill,well}\n@data\na,ill\n"
    )
    scrubbed = read(tmp_path, content).table.source.dump([0], lambda r, c, value: value[::-1])
    assert b"{lli,llew}\n@data\na,lli" in scrubbed and b"secret" not in scrubbed


def test_a_folder_for_each_class(tmp_path):
    for split, label, name in [(s, c, n) for s in ("train", "test") for c in "xy" for n in "123"]:
        (tmp_path / split / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / split / label / f"{name}.txt").write_text(f"text\n{name}")
    with pytest.raises(UsageError, match="--split"):
        read_dataset(tmp_path, ReadOptions())
    for path, split in ((tmp_path, "test"), (tmp_path / "train", None)):
        dataset = read_dataset(path, ReadOptions(split=split))
        assert summary(dataset) == ("single-label", 6, {"x": 3, "y": 3})


def test_a_repeated_text_flag_is_refused(folder):
    folder.write("d.csv", table(["a", "b", "label"], PAIRS))
    assert "--text-pair" in folder.cli("check", "d.csv", "--text", "a", "--text", "b").refusal()


def test_public_files_of_each_task(corpus):
    tasks = {"pair": "single-label", "similarity": "score"}
    for each in json.loads((corpus / "data" / "tasks" / "manifest.json").read_text()):
        options = ReadOptions(label=each["label"] if "skillspan" in each["file"] else None)
        dataset = read_dataset(corpus / "data" / "tasks" / each["file"], options)
        found = inspect(dataset, Rules())
        task = tasks.get(each["task"], each["task"]) + " pairs" * (each["text_pair"] is not None)
        truth = task, each["rows"], each["classes"] or 0
        assert (str(dataset.task), dataset.table.rows, len(found.classes)) == truth
        assert [f.id for f in found.findings if f.kind.severity == "error"] == [], each["file"]


def test_public_layouts_of_single_labels(corpus):
    for each in json.loads((corpus / "data" / "misread" / "expected.json").read_text()):
        file = corpus / "data" / "misread" / each["file"]
        if "splits" in each:
            rows = {s: read_dataset(file, ReadOptions(split=s)).table.rows for s in each["splits"]}
            assert rows == each["splits"]
            continue
        dataset = read_dataset(file, ReadOptions())
        assert summary(dataset) == ("single-label", each["rows"], each["classes"])
        assert dataset.texts[0].as_py() == each["first_text"]


@pytest.mark.parametrize("separator", [",", ";", "|", ", ", "\t"])
@pytest.mark.parametrize("gap", ["", "  "])
def test_a_table_with_a_blank_line_and_texts_of_one_length_is_no_conll(folder, separator, gap):
    rows = [f"where is my parcel {n}{separator}{'late' if n % 2 else 'lost'}" for n in range(30)]
    folder.write("rows.csv", "\n".join([f"text{separator}label", *rows[:9], gap, *rows[9:], ""]))
    said = folder.cli("check", "rows.csv").out
    assert "task single-label" in said and "2 classes" in said
