"""The example matrix, on real releases of ONNX Runtime."""

import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "matrix" / "reprogate.toml"
ORIGINAL = "Current shape:{1} Requested shape:{}"


@pytest.mark.large
def test_the_outcome_differs_between_releases(online):
    ran = online.run("--config", EXAMPLE)
    cells = {cell["env"].removeprefix("plain+onnxruntime="): cell for cell in ran.cells.values()}
    assert (ran.code, len(ran.cells)) == (1, 5)
    for env, version in (("training-old", "1.16.3"), ("training-last", "1.19.2")):
        assert "Module::EvalStep" in cells[env]["message"] and ORIGINAL in cells[env]["message"]
        assert version in ran.document["environments"][env].values()
    assert ORIGINAL in cells["1.26.0"]["message"]
    assert "has shape {1} but the computed" in cells["1.27.0"]["message"]
    assert cells["1.32.0"]["verdict"] == "pass"


def test_changing_one_real_version_is_a_regression(online):
    config = Path(shutil.copy(EXAMPLE, online.path))
    head = config.read_text().partition("versions = ")[0].removesuffix('"]\n')
    flags = ["--env", "plain", "--target", "ort-inference-naive"]
    config.write_text(f'{head}", "onnxruntime==1.32.0"]')
    assert online.run(*flags, "--update-baseline").code == 0
    config.write_text(f'{head}", "onnxruntime==1.26.0"]')
    ran = online.run(*flags)
    assert (ran.code, list(ran.verdicts.values())) == (1, ["pass", "regression"])
    assert "onnxruntime 1.32.0 -> 1.26.0" in ran.err


def test_the_default_run_picks_what_the_environment_serves(online):
    online.write(
        "reprogate.toml",
        "[envs.plain]" + EXAMPLE.read_text().split("[envs.plain]")[1].partition("[[")[0],
    )
    ran = online.run("--env", "plain+onnxruntime=1.32.0")
    assert ran.code == 0, ran.err
    assert {cell["target"] for cell in ran.cells.values()} == {None, "torch", "ort-inference"}
    assert ran.document["notes"] == [
        "plain+onnxruntime=1.32.0 serves torch and ort-inference, as it has no ORT training"
    ]
