import pytest
from onnxruntime.quantization import quantize_dynamic

from exports.published import SST2, export_sst2

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore")
def test_distilbert_and_its_int8_agree_with_the_source(folder):
    file = export_sst2(folder.path / "model")
    quantize_dynamic(file, file.with_name("model_int8.onnx"))
    ran = folder.cli("verify", "model", "--source", SST2, "--json", "-")
    assert (ran.code, ran.document["findings"]) == (0, [])
    assert sum("beside the source" in note for note in ran.document["notes"]) == 2


def test_an_encoder_from_the_hub_is_told_apart(folder):
    ran = folder.cli("verify", "Xenova/all-MiniLM-L6-v2", "--json", "-")
    assert (ran.code, ran.document["findings"]) == (0, [])
    assert ran.document["files"][0]["about"].startswith("an encoder with no head")
