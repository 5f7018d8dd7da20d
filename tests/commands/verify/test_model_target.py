import json
import shutil
import sys

import pytest

from reprogate.commands.bisect.probing import Ends, Probe, Seen
from reprogate.gate.gating import gate
from reprogate.project.stored.cell_key import CellKey
from reprogate.project.stored.predictions import Predictions, changed_predictions
from reprogate.project.stored.results import CellResult, Results

pytestmark = pytest.mark.slow

PREDICTIONS = "model-predictions/shipped/current/cpu"


@pytest.fixture
def ship(exports, folder):
    folder.write("reprogate.toml", '[targets.shipped]\nmodel = "model"')

    def use(name):
        shutil.copytree(exports / name, folder.path / "model", dirs_exist_ok=True)

    use("traced")
    return use


def predicted(values, **more):
    return {"model.onnx": Predictions(rows="digest", values=values, **more)}


def test_each_probe_is_a_cell_that_the_baseline_gates(folder, ship):
    first = folder.run("--target", "shipped", "--update-baseline")
    assert first.code == 0 and len(first.cells) == 9
    assert [id for id, verdict in first.verdicts.items() if verdict != "pass"] == [
        "model-source/shipped/current/cpu"
    ]
    ship("dynamo_with_external_data")
    assert folder.run("--target", "shipped").code == 0
    ship("mask_ignored")
    cell = folder.scenario("model-inputs").cell
    assert (cell["verdict"], cell["fault"]) == ("regression", "padding-not-masked")
    ship("earlier_checkpoint")
    cell = folder.scenario("model-predictions").cells[PREDICTIONS]
    assert cell["verdict"] == "regression" and "predictions of model.onnx changed" in cell["reason"]


def test_with_rows_and_a_second_environment(folder, ship, exports):
    envs = f'\n[envs.current]\n[envs.next]\ninterpreter = "{sys.executable}"'
    folder.write("reprogate.toml", '[targets.shipped]\nmodel = "model"' + envs)
    ran = folder.scenario("model-predictions", "--data", exports / "rows.csv", "--update-baseline")
    assert [cell["metrics"]["accuracy"] for cell in ran.cells.values()] == [1, 1]
    stored = json.loads((folder.path / "reprogate.baseline.json").read_text())
    kept = stored["cells"]["model-predictions[rows.csv]/shipped/next/cpu"]["predictions"]
    assert kept["model.onnx"]["values"] == " ".join(["0 1 2"] * 30)


def test_a_model_and_training_code_get_only_their_own_scenarios(folder, ship):
    assert "cannot train" in folder.scenario("long-text").cell["message"]
    ran = folder.scenario("model-shapes", "--target", "torch")
    assert (ran.code, ran.cell["verdict"]) == (1, "lost")


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ('model = "m"\ncommand = "train {train}"', "`command` does not go with `model`"),
        ('source = "m"', "Set `model`"),
        ('encoder = "m"\ntask = "score"', "`task` does not go with `encoder`"),
    ],
)
def test_keys_that_do_not_go_together(folder, table, reason):
    folder.write("reprogate.toml", f"[targets.mine]\n{table}")
    assert reason in folder.run().refusal()


@pytest.mark.parametrize(
    ("then", "now", "changed"),
    [
        (predicted("0 1 ?"), predicted("0 ? 1"), False),
        (predicted("0 1 1"), predicted("0 1 0"), True),
        (predicted("0 1 1", allowed=1), predicted("0 1 0"), False),
        (predicted("1.5 2", tolerance=0.1), predicted("1.55 2"), False),
        (predicted("1.5 2", tolerance=0.1), predicted("1.5 2.2"), True),
    ],
)
def test_only_ties_and_rounding_are_forgiven(then, now, changed):
    assert bool(changed_predictions(then, now)) == changed


def test_a_new_runtime_is_held_to_the_first_with_no_baseline():
    cells = [
        CellResult.of(
            CellKey("model-predictions", None, None, "m", env, "cpu"),
            outcome="pass",
            predictions=predicted(values),
        )
        for env, values in {"old": "0 1", "same": "0 1", "new": "1 1"}.items()
    ]
    results = Results(cells=cells)
    gate(results, None)
    assert [cell.verdict for cell in results.cells] == ["pass", "pass", "regression"]
    assert results.cells[2].reason == "1 of 2 predictions of model.onnx changed from old/cpu"


def test_bisect_calls_a_release_bad_whose_predictions_changed():
    def probe(values):
        return Probe(seen={"cell": Seen(outcome="pass", predictions=predicted(values))})

    ends = Ends(probe("0 1 1"), probe("0 0 0"), "1.0", "2.0")
    assert ends.judge(probe("0 1 1")) == ("good", "")
    assert ends.judge(probe("0 1 0")) == ("bad", "1 of 3 predictions of model.onnx changed")
