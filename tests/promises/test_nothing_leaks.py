"""No shared file holds a private word or a secret, and errors stay readable."""

import json
import random
import string
import subprocess
import sys
import tomllib
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprogate.output.privacy.door import Door
from reprogate.project.plugins import load_catalogue

TELLS_ALL = """
    import os
    other = open(sys.argv[4]).read()
    print(sys.argv, other, train[:3], other.upper(), list(other), os.listdir(), open(".env").read())
    key = "KEY_IN_SOURCE"
    if any(" " not in row["text"] for row in train):
        raise ValueError(f"cannot batch {other!r} of {sys.argv[4:]} with {key}")  # KEY_IN_SOURCE
"""


class Planted:
    """Makes up private words and secrets, and looks for them."""

    def __init__(self, seed):
        self.random, self.words = random.Random(seed), []

    def make(self, letters, length, prefix=""):
        self.words.append("".join(self.random.choices(letters, k=length)))
        return prefix + self.words[-1]

    def word(self):
        alphabet = self.random.choice(
            [string.ascii_lowercase, "äöüßéçłžøñ", "患者田中検査結果病院"]
        )
        return self.make(alphabet, self.random.randint(6, 9)).title()

    def number(self):
        return self.make("123456789", self.random.randint(8, 12))

    def token(self):
        prefix = self.random.choice(["hf_", "sk-", "ghp_"])
        return self.make(string.ascii_letters + string.digits, 34, prefix)

    def found_in(self, file):
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as bundle:
                text = "".join(name + bundle.read(name).decode() for name in bundle.namelist())
        else:
            text = file.read_text()
        bare = "".join(filter(str.isalnum, text.casefold()))
        forms = [
            (word.casefold(), json.dumps(word).replace("\\", "")[1:-1].lower())
            for word in self.words
        ]
        return [word for word, escaped in forms if word in bare or escaped in bare]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_what_is_planted_anywhere_reaches_no_shared_file(folder, machine, index, seed):
    planted, shared = Planted(seed), folder.path / "shared"
    word, token = planted.word, planted.token
    folder.word_counts(before=TELLS_ALL.replace("KEY_IN_SOURCE", token()), config=False)
    labels = {name: word() for name in ("red", "green", "blue")}
    rows = [line.split(",") for line in (folder.path / "train.csv").read_text().splitlines()[1:]]
    lines = [f"{text} {word()} {planted.number()},{labels[label]}\n" for text, label in rows[:150]]
    good, held, bad, other = (f"{word()}.csv" for _ in range(4))
    folder.write(good, "".join(["text,label\n", *lines[:120]]))
    folder.write(held, "".join(["text,label\n", *lines[120:]]))
    folder.write(bad, "".join(["text,label\n", *lines[:120], f"{word()},{labels['red']}\n"]))
    folder.write(other, f"{word()} {word()} owes {planted.number()}, {word().lower()}@example.org")
    folder.write(".env", f"HF_TOKEN={token()}")
    secret = token()
    extra = [
        other,
        "--token",
        secret,
        f"--customer={word()}",
        "--password",
        planted.make("abcdefg", 9),
    ]

    def command(train):
        return ["--", "python", "train.py", train, held, "out.json", *extra]

    def reports(name, *kinds):
        return [each for kind in kinds for each in (f"--{kind}", shared / f"{name}.{kind}")]

    assert folder.cli("init", *command(good)).code == 0
    folder.environ |= {"REPROGATE_TOKEN": secret, "REPROGATE_PASSWORD": extra[-1]}
    folder.environ["GITHUB_STEP_SUMMARY"] = str(folder.write("shared/summary.md", ""))
    for name, data in (("generated", []), ("own", ["--data", bad, "--scenario", "dataset"])):
        baseline = ["--baseline", shared / f"{name}.baseline", "--update-baseline"]
        formats = reports(name, "json", "junit", "html", "markdown")
        ran = folder.cli("run", "--scenario", "empty-text-rows[empty]", *data, *baseline, *formats)
        assert ran.code == 0 and other in ran.out, ran.out + ran.err
    folder.diagnose(*reports("diagnose", "markdown"), *command(bad))
    folder.write("shared/diagnose.json", folder.diagnose(*command(bad)).out)
    failed = subprocess.run(
        [sys.executable, *command(bad)[2:]], cwd=folder.path, capture_output=True
    )
    folder.write("error.log", failed.stdout + failed.stderr)
    folder.cli("triage", "error.log", *reports("triage", "json", "markdown"))
    outputs = ["--out", shared / "small.csv", *reports("reduce", "json", "bundle")]
    assert folder.cli("reduce", bad, *outputs, *command("{data}")).code == 0
    (
        index.add("lib", "1.0"),
        index.add("lib", "2.0", "import sys; raise ValueError(f'cannot batch {sys.argv}')"),
    )
    ends = ["lib", "--good", "1.0", "--bad", "2.0", *reports("bisect", "json", "markdown")]
    assert folder.cli("bisect", *ends, "--", "python", "-c", "import lib", *extra).code == 0
    folder.cli("list", *reports("list", "json"))

    files = [*shared.iterdir(), folder.path / "reprogate.toml"]
    assert len(files) == 22
    assert {file.name: found for file in files if (found := planted.found_in(file))} == {}
    for name in ("own.html", "generated.junit", "diagnose.markdown", "triage.json", "bisect.json"):
        assert "ValueError: cannot batch" in (shared / name).read_text()


@settings(max_examples=300)
@given(st.integers(), st.sampled_from([str, repr, ascii, json.dumps, str.upper, list, str.split]))
def test_the_door_hides_any_word_that_it_does_not_know(tmp_path_factory, seed, form):
    planted, file = Planted(seed), tmp_path_factory.getbasetemp() / "hidden"
    text = f"the {planted.word()} has {planted.number()} and {planted.token()}"
    file.write_text(Door().hide(f"ValueError: expected a float, got {form(text)}"))
    assert not planted.found_in(file) and "ValueError: expected a float, got" in file.read_text()


@pytest.mark.parametrize(
    "error",
    [
        "IndexError: Target 4294967295 is out of bounds.",
        "RuntimeError: The size of tensor a (5002) must match the size of tensor b (640) at "
        "non-singleton dimension 1",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x768 and 512x3)",
        "ValueError: Expected input batch_size (1600) to match target batch_size (160).",
        "ValueError: Found input variables with inconsistent numbers of samples: [1200, 1199]",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 192.00 MiB",
        "ImportError: libcudnn.so.9: cannot open shared object file: No such file or directory",
        "ValueError: The least populated class in y has only 1 member, which is too few.",
        "AttributeError: 'DistilBertConfig' object has no attribute 'return_dict'",
        "ValueError: row 1332 has no label",
    ],
)
def test_errors_stay_readable_with_no_source_at_hand(error):
    assert Door().hide(error) == error


@pytest.mark.parametrize(
    "text", ["10.83.41.77", "06 12 34 56 78", "12/03/85", "\x1b[31mQuillfeather", "Zelda Long"]
)
def test_small_parts_do_not_make_a_private_whole_public(text):
    assert Door().hide(f"ValueError: bad value {text}") == "ValueError: bad value <data>"


def test_a_line_of_data_in_a_traceback_is_not_taken_for_code(folder):
    frames = '  File "a.py", line 1, in <module>\n    parse()\n  File "notes.txt", line 1\n'
    folder.write("log", f"{frames}    Quillfeather owes\nSyntaxError: invalid syntax")
    shared = folder.cli("triage", "log", "--json", "-").out
    assert "invalid syntax" in shared and "Quillfeather" not in shared


def test_the_catalogue_passes_the_door_whole():
    faults = load_catalogue().faults.values()
    texts = [text for each in faults for text in (each.cause, each.fix, *each.next)]
    assert [Door().hide(text) for text in texts] == texts


@pytest.mark.parametrize(
    "code",
    [
        'login(token="correcthorse")',
        'connect("db", "admin", "correcthorse42")',
        'settings = {"password": "correcthorse"}',
        'os.environ["WANDB_API_KEY"] = "correcthorse"',
        'url = "https://me:correcthorse@host/x"',
        'AUTHOR = "correcthorse@example.org"',
        "python train.py --hub_token correcthorse",
    ],
)
def test_a_secret_in_the_code_that_ran_is_not_public(code):
    door = Door()
    door.admit(code)
    assert "correcthorse" not in door.hide(code) + door.hide(
        "bad login correcthorse correcthorse42"
    )


def test_the_terminal_and_show_private_show_everything_and_the_baseline_never_does(folder):
    folder.word_counts(before="raise ValueError(open('note').read())").write("note", "Quillfeather")
    flags = ["clean-training", "--update-baseline", "--force"]
    hidden, shown = folder.scenario(*flags), folder.scenario(*flags, "--show-private")
    assert "Quillfeather" in hidden.err and "Quillfeather" not in hidden.out
    assert shown.cell["message"] == "ValueError: Quillfeather"
    assert "Quillfeather" not in (folder.path / "reprogate.baseline.json").read_text()
    folder.write("shown.json", shown.out)
    assert "Quillfeather" not in folder.cli("report", "shown.json", "--markdown", "-").out
    assert folder.scenario("clean-training").cell["verdict"] == "known"
    folder.write("note", "Inkwright")
    assert folder.scenario("clean-training").cell["verdict"] == "regression"


def test_init_writes_a_variable_for_a_secret_and_only_run_needs_it(folder):
    secret = "hf_" + "aB3" * 11
    folder.word_counts(before=f"assert sys.argv[-1][3:] == {secret[3:6]!r} * 11", config=False)
    words = ["python", "train.py", "train.csv", "test.csv", "out.json", "--lr", "2e-5", "--token"]
    assert folder.cli("init", "--", *words, secret, env={"HF_TOKEN": secret}).code == 0
    config = tomllib.loads((folder.path / "reprogate.toml").read_text())
    assert config["targets"]["train"]["command"].endswith("--lr 2e-5 --token {env:HF_TOKEN}")
    assert "Set the variable HF_TOKEN" in folder.run().refusal()
    assert folder.cli("list").code == 0
    assert folder.scenario("clean-training", env={"HF_TOKEN": secret}).code == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{{"text": "case {0}", "label": "{1}", "votes": {{"Quillfeather{0}": 1}}}}\n'),
        ("b.jsonl", '{{"text": "case {0}", "label": "{1}", "by": [{{"quill@example.org": 1}}]}}\n'),
        ("c.csv", "Quillfeather{0},{1}{0}\n"),
    ],
)
def test_reduce_keeps_no_key_or_header_that_is_data(folder, name, content):
    folder.write(name, "".join(content.format(n, "ab"[n % 2]) for n in range(12)))
    fails = f"test $(wc -l < $0) -lt {1 + name.endswith('csv')}"
    ran = folder.cli("reduce", name, "--out", f"out-{name}", "--", "sh", "-c", fails, "{data}")
    written = [each.read_text() for each in folder.path.glob("out-*")]
    assert (ran.code, len(written)) == ((3, 0) if name.endswith("csv") else (0, 1)), ran.err
    assert "quill" not in "".join(written).lower()
