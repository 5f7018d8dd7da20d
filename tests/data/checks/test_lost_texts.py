"""Texts that are in the file, and that real readers turn into nothing or refuse."""

import json
import subprocess
import sys

import pandas
import pytest

ROWS = [(f"message number {n}", "ab"[n % 2]) for n in range(20)]
TOKENIZE = """
import json, sys, pandas, tokenizers
name = sys.argv[1]
if name.endswith(".csv"):
    texts = list(pandas.read_csv(name).text)
else:
    texts = [json.loads(line)["text"] for line in open(name)]
tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, "?")).encode_batch(texts)
"""


def write(folder, name, *texts):
    rows = [*ROWS, *((text, "a") for text in texts)]
    lines = [json.dumps({"text": text, "label": label}) for text, label in rows]
    lines = ["text,label", *map(",".join, rows)] if name.endswith(".csv") else lines
    return folder.write(name, "\n".join(lines))


def found(folder, *arguments):
    ran = folder.cli("check", *arguments, "--json", "-")
    return ran.code, {each["id"]: each["rows"] for each in ran.document["findings"]}


def test_the_rows_named_are_those_that_pandas_loses(folder):
    words = ["N/A", "null", "None", "nan", "#N/A", "-1.#IND", "none", "Null", " NA", "no"]
    lost = pandas.read_csv(write(folder, "d.csv", *words)).text.isna()
    assert found(folder, "d.csv") == (0, {"null-like-text": list(lost[lost].index + 1)})
    assert lost.sum() == 6
    assert found(folder, write(folder, "d.jsonl", *words)) == (0, {})


def test_half_an_emoji_is_an_error_and_is_cleaned_away(folder):
    write(folder, "d.jsonl", "whole \U0001f600", "cut \ud83d", "spelt out \\ud83d")
    assert found(folder, "d.jsonl", "--clean", "out.jsonl") == (1, {"lone-surrogate": [22]})
    assert len((folder.path / "out.jsonl").read_text().splitlines()) == 22
    assert found(folder, "out.jsonl") == (0, {})


@pytest.mark.parametrize(
    ("name", "text", "fix"),
    [("d.csv", "N/A", "keep_default_na"), ("d.jsonl", "cut \ud83d", "Remove the half")],
    ids=["null", "surrogate"],
)
def test_triage_confirms_the_real_crash(folder, name, text, fix):
    command = [sys.executable, "-c", TOKENIZE, write(folder, name, text)]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    ran = folder.cli("triage", "-", "--data", name, "--json", "-", stdin=log)
    first = ran.document["diagnoses"][0]
    assert (first["fault"], first["confirmation"]["rows"]) == ("empty-text", [21])
    assert fix in first["fix"]


def test_run_passes_a_null_like_text_on_and_says_that_it_escapes_a_surrogate(folder):
    write(folder, "d.jsonl", *["N/A"] * 5, "cut \ud83d")
    folder.toy(
        command="sh -c 'cat {train} {eval} >>seen; python train.py {train} {eval} {predictions}'"
    )
    config = folder.path / "reprogate.toml"
    config.write_text(f'writable = ["seen"]\n{config.read_text()}')
    ran = folder.scenario("dataset", "--data", "d.jsonl")
    assert "in 1 row, from row 26" in ran.err and "half of a character" in ran.err
    assert (folder.path / "seen").read_text().count("N/A,a") >= 5
