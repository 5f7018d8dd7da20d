"""Both sides of the scenarios that need other packages, in environments built for them."""

import json

import pytest

from reprogate.project.plugins import load_catalogue
from reprogate_repros.scenarios.tokenizer_parity import shrink

OVERFLOW = "Formal parameter space overflowed (4648 bytes required, max 4096 bytes allowed)"
UNDECLARED = "'JsonVal' has not been declared; 'MXReturnValue' does not name a type"


def outcomes(ran):
    return {(cell["variant"], cell["env"]): cell["outcome"] for cell in ran.cells.values()}


@pytest.mark.parametrize(
    ("scenario", "error", "fault", "survivor"),
    [
        ("fused-kernel-params", OVERFLOW, "kernel-parameter-overflow", "NVRTC 12.1 compiled"),
        ("extension-api", UNDECLARED, "extension-api-break", "ran on MXNet 1.7.0"),
        ("tokenizer-parity", r"'\uc774' gives [[UNK]], not [ᄋ ##ᅵ]", "tokenizer-mismatch", "agree"),
        ("ort-cpu-fallback", "libcublasLt.so.12", "silent-cpu-fallback", "explicitly disabled"),
        ("onnx-ir-version", "IR version: 11", "model-version-unsupported", "reads IR version 10"),
        ("numpy-abi", "_ARRAY_API not found", "numpy-abi", "1.19.2 works with numpy 2"),
        ("missing-cuda-libs", "cannot open shared", "cuda-library-missing", "which is missing"),
    ],
    ids=lambda value: value[:20],
)
def test_repro_builds_what_it_needs_and_shows_both_sides(online, scenario, error, fault, survivor):
    ran = online.cli("repro", scenario)
    assert ran.code == 0 and "The fault was reproduced" in ran.out
    failing, _, passing = ran.out.partition("\nWith")
    assert error in failing and f"fault:   {fault}\n" in failing
    assert survivor in passing and "\nfail " not in passing


def test_the_kernel_limit_by_release_and_architecture(online):
    envs = {"a": "cu11==11.8.89", "b": "cu12==12.1.105"}
    tables = (
        f'[envs.{name}]\npackages = ["nvidia-cuda-nvrtc-{pin}"]' for name, pin in envs.items()
    )
    online.write("reprogate.toml", "\n".join(tables))
    ran = online.scenario("fused-kernel-params")
    passed = {key for key, outcome in outcomes(ran).items() if outcome == "pass"}
    assert passed == {("sm_80", "b"), ("sm_70", "b")}
    assert sum(OVERFLOW in cell["message"] for cell in ran.cells.values()) == 4


def test_mxnet_1_8_breaks_the_pass(online):
    packages = '["mxnet==1.8.0.post0", "numpy==1.23.5"]'
    online.write("reprogate.toml", f'[envs.a]\npython = "3.11"\npackages = {packages}')
    assert online.scenario("extension-api").cell["signature"] == f"exit: {UNDECLARED}"


@pytest.mark.large
def test_torchdata_meets_the_same_faults(online):
    flags = ["--env", "ready-torchdata", "--target", "torch", "--target", "torch-naive"]
    online.write("reprogate.toml", "")
    ran = online.scenario("dataloader-rows", *flags, "--update-baseline")
    cells = [cell for cell in ran.cells.values() if cell["scenario"] == "dataloader-rows"]
    assert {cell["target"] for cell in cells} == {"torch", "torch-naive"}
    for cell in cells:
        assert cell["outcome"] == ("pass" if cell["target"] == "torch" else "fail")
        assert "torchdata" in cell["message"] and "torch.utils.data" in cell["message"]


def test_tokenizer_parity_on_the_users_rows_and_vocabulary(online):
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    online.write("vocab.txt", " \r\n".join(tokens))
    plain = "text,label\n" + "good day,a\nbad day,b\n" * 3
    flags = ["--env", "ready-tokenizers", "--data", "rows.csv", "--tokenizer", "vocab.txt"]
    online.write("rows.csv", plain)
    agreed = online.scenario("tokenizer-parity", *flags).cell
    assert agreed["verdict"] == "pass" and "blingfire lacks this vocabulary" in agreed["message"]
    online.write("rows.csv", plain + "ask Wojciech Kuźniar about it,a\n")
    ran = online.scenario("tokenizer-parity", *flags)
    assert ran.cell["id"] == "tokenizer-parity[own-rows:rows.csv]/-/ready-tokenizers/cpu"
    assert "on 1 of 3 texts: '<data>' gives [[UNK]]" in ran.cell["message"]
    assert "code points: 0x017a" in ran.cell["log"]
    assert "Wojciech" not in ran.out + ran.err


def test_torchtext_and_an_old_torch(online, large):
    packages = '["torch==2.3.1", "torchtext==0.18.0", "tokenizers", "numpy<2"]'
    old = '[envs.old]\npackages = ["torch==2.2.2", "numpy>=2"]'
    online.write("reprogate.toml", f"[envs.text]\npackages = {packages}\n{old}")
    found = outcomes(online.scenario("tokenizer-parity", "--env", "text"))
    assert (found["plain", "text"], found["nul", "text"]) == ("pass", "fail")
    cell = online.scenario("numpy-abi[torch]", "--env", "old").cell
    assert cell["fault"] == "numpy-abi" and "Numpy is not available" in cell["message"]


def test_shrinking_leaves_only_what_matters():
    assert shrink("Dear Zoë Müller, hello", lambda text: "ü" in text) == "ü"
    assert shrink("пациент" * 40, lambda text: len(text) > 100) == "a" * 101


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("hello\nworld", "has no line [UNK]"),
        ('{"model": ', "is damaged"),
        (json.dumps({"model": {"type": "BPE", "vocab": {}}}), "is not WordPiece"),
    ],
)
def test_a_file_that_is_no_tokenizer_is_refused(folder, content, said):
    folder.write("file", content)
    assert said in folder.scenario("tokenizer-parity", "--tokenizer", "file").refusal()


def test_a_variant_on_request_runs_when_named_or_recorded(folder):
    plugin = "from reprogate import scenario\n"
    plugin += (
        "s = scenario('s', target=False, variants=['a', 'b'], on_request=['b'])(lambda c: None)"
    )
    folder.write("mine.py", plugin)
    others = "".join(f'[[exclude]]\nscenario = "{name}"\n' for name in load_catalogue().scenarios)
    folder.toy(others, 'plugins = ["mine.py"]')
    cells = folder.run().cells
    assert "s[a]/-/current/cpu" in cells and "s[b]/-/current/cpu" not in cells
    assert folder.scenario("s", "--update-baseline").code == 0
    assert folder.run().verdicts["s[b]/-/current/cpu"] == "pass"
