import numpy
import pandas
import pytest
import torch
import transformers

from exports.making import SPECIAL, make_tokenizer
from reprogate.api.generated import generated_trial
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly
from reprogate_repros.reference.encoders import Encoder
from reprogate_repros.reference.guards import Guards
from reprogate_repros.reference.pipeline import open_backend

pytestmark = pytest.mark.slow

FOUNDING = {
    "missing-label-key[]": "label-out-of-range",
    "empty-text-rows[whitespace]": "empty-text",
    "eval-output-shape[loss-buffer]": "output-shape",
    "missing-cuda-libs[no-gpu]": "cpu-only-build",
}
ROWS = pandas.DataFrame(generated_trial().train)


def save_encoder(folder, family="Bert"):
    """Save a small encoder, in which each generated topic's words lie close together."""
    words = sorted({word for text in ROWS["text"] for word in text.split()})
    make_tokenizer(words).save_pretrained(folder)
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(SPECIAL + words),
        pad_token_id=0,
        intermediate_size=64,
        hidden_dim=64,
        max_position_embeddings=70,
        **sizes,
    )
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    table = model.get_input_embeddings().weight.data
    table += torch.randn(64) / 8  # the other words are alike, and so add no noise
    for label in sorted(set(ROWS["label"])):
        own, others = (
            {*" ".join(ROWS["text"][side]).split()}
            for side in (ROWS["label"] == label, ROWS["label"] != label)
        )
        table[[len(SPECIAL) + words.index(word) for word in own - others]] += torch.randn(64)
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("family", ["Bert", "DistilBert", "Roberta"])
def test_both_backends_train_every_parameter_alike(tmp_path, family):
    encoder = Encoder(ROWS, Guards(), save_encoder(tmp_path / "encoder", family))
    start, model = encoder.new_model(), encoder.new_model()
    ort = open_backend("ort", start, "cpu", Guards(), tmp_path)
    in_torch = open_backend("torch", model, "cpu", Guards(), tmp_path)
    for batch in list(encoder.batches(ROWS, 0))[:5]:
        assert ort.train_step(batch) == pytest.approx(in_torch.train_step(batch), abs=1e-5)
    trained = dict(ort._state.parameters)
    for (name, before), after in zip(start.named_parameters(), model.parameters(), strict=True):
        assert not torch.equal(before, after), name
        numpy.testing.assert_allclose(trained[name].data, after.detach(), atol=1e-5, err_msg=name)


def test_the_founding_faults_reproduce_and_the_guards_hold(folder):
    save_encoder(folder.path / "encoder")
    names = ["torch", "ort", "torch-naive", "ort-naive"]
    folder.write("reprogate.toml", "".join(f'[targets.{n}]\nencoder = "encoder"\n' for n in names))
    results = run_quietly(Request(folder.path / "reprogate.toml", list(FOUNDING), gated=False))
    outcomes = {(cell.scenario, cell.target): (cell.outcome, cell.fault) for cell in results.cells}
    assert outcomes == {
        (selector.partition("[")[0], name): ("fail", fault) if "naive" in name else ("pass", None)
        for selector, fault in FOUNDING.items()
        for name in names
    }


def test_an_encoder_that_cannot_be_used_is_no_failure_of_training(folder):
    folder.write("pickled/config.json", "{}")
    folder.write("pickled/pytorch_model.bin", "")
    ran = folder.scenario("clean-training", "--target", "torch", "--encoder", "pickled")
    assert ran.code == 3 and "Loading a pickle can run code" in ran.cell["message"]
    assert ran.cell["rerun"].endswith("--encoder pickled")
    assert "--encoder is for the reference" in folder.toy().run("--encoder", "pickled").refusal()
