"""`verify` beside the usual checks of an export: what each catches, and how long it takes."""

import json
import subprocess
import sys

import numpy
import onnx
import onnxruntime
import pytest
import torch
import transformers
from huggingface_hub.constants import HF_HOME

from exports.cases import CORRECT, MISTAKES
from exports.published import SST2, export_sst2
from reprogate.commands.verify import Verification, verify

ONE_BATCH = f"""
import numpy, onnxruntime, torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
batch = AutoTokenizer.from_pretrained("{SST2}")(["a fine film", "no"], padding=True)
model = AutoModelForSequenceClassification.from_pretrained("{SST2}")
with torch.no_grad():
    expected = model(**dict(batch.convert_to_tensors("pt"))).logits
session = onnxruntime.InferenceSession("model/model.onnx")
found = session.run(None, dict((i.name, batch[i.name].numpy()) for i in session.get_inputs()))
assert numpy.allclose(found[0], expected, atol=1e-3)
"""


def checker_objects(folder):
    try:
        for file in folder.rglob("*.onnx"):
            onnx.checker.check_model(file)
    except Exception:
        return True
    return False


def one_batch_objects(folder, model, batch):
    """Feed each file the batch that it was traced with, and compare its logits with torch's."""
    with torch.no_grad():
        expected = model(**batch).logits.numpy()
    try:
        for file in folder.rglob("*.onnx"):
            session = onnxruntime.InferenceSession(file)
            feed = {each.name: batch[each.name].numpy() for each in session.get_inputs()}
            numpy.testing.assert_allclose(session.run(None, feed)[0], expected, atol=1e-3)
    except Exception:
        return True
    return False


def test_mistakes_caught(exports, capsys):
    source = exports / "source"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(source).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    batch = tokenizer(["my refund is late", "the code"], padding=True, return_tensors="pt")
    assert not checker_objects(exports / "traced")
    assert not one_batch_objects(exports / "traced", model, batch)
    folders = [exports / name for name in MISTAKES]
    missed = [each for each in folders if verify(Verification(str(each))).exit_code != 1]
    with_source = [verify(Verification(str(each), str(source))).exit_code for each in missed]
    counts = {
        "mistakes": len(folders),
        "verify": len(folders) - len(missed),
        "verify --source": len(folders) - len(missed) + with_source.count(1),
        "onnx.checker": sum(map(checker_objects, folders)),
        "one batch": sum(one_batch_objects(each, model, batch) for each in folders),
        "correct and red": sum(verify(Verification(str(exports / n))).exit_code for n in CORRECT),
    }
    with capsys.disabled():
        print(json.dumps(counts))
    assert counts["verify --source"] == len(folders)


@pytest.fixture(scope="module")
def distilbert(module_folder):
    export_sst2(module_folder.path / "model")
    return module_folder


@pytest.mark.benchmark(group="DistilBERT")
@pytest.mark.parametrize("program", ["verify", "one batch"])
def test_speed(benchmark, distilbert, program):
    words = ["-m", "reprogate", "verify", "model"] if program == "verify" else ["-c", ONE_BATCH]
    options = {"capture_output": True, "cwd": distilbert.path, "check": True}
    options["env"] = distilbert.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": HF_HOME}
    benchmark.pedantic(subprocess.run, [[sys.executable, *words]], options, rounds=5)
