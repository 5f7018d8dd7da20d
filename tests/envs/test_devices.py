"""GPU cells. Only the tests marked `gpu` meet a real one; the others mock the driver."""

import json
import subprocess
import sys

import pytest

from reprogate.envs.devices import visible_gpus
from reprogate.runtime import cuda

pytestmark = pytest.mark.slow

TRAINER = """
    import ctypes, os, pathlib, time
    from collections import Counter, defaultdict

    def fit(train, device):
        mode = pathlib.Path("mode").read_text()
        if device != "cpu" and mode != "cpu":
            ordinal = int(device[5:])
            error = 710 * (mode == "assert" and bool(train["label"].isna().any()))
            assert not ctypes.CDLL("libcuda.so.1").mock_launch(ordinal, error), "CUDA was touched"
            os.mkdir(f"busy-{device}")  # raises if another cell has this GPU
            time.sleep(0.3)
            os.rmdir(f"busy-{device}")
        votes = defaultdict(Counter)
        for text, label in train.dropna().itertuples(index=False):
            for word in text.split():
                votes[word][label] += 1
        guess = Counter(train["label"].dropna()[:1])
        tally = lambda text: sum((votes[word] for word in text.split()), guess)
        return lambda texts: [tally(text).most_common(1)[0][0] for text in texts]
"""
# Its parameters only claim a GPU. The rest is real: torch's optimizer, and the observer.
TORCH_TRAINER = """
    import ctypes, os, subprocess, sys, torch

    def fit(train, device):
        claims, *visible = open("mode").read().split()
        os.environ.update(dict.fromkeys(["CUDA_VISIBLE_DEVICES"][: len(visible)], *visible))
        ctypes.CDLL("libcuda.so.1").mock_launch(0, 0)
        subprocess.run([sys.executable, "-c", "sum(range(10**6))"])  # as a DataLoader's worker

        class Weight(torch.nn.Parameter):
            device = torch.device(claims)

        weight = Weight(torch.ones(2))
        unused = type("Unused", (Weight,), {"device": torch.device("cuda:0")})(torch.ones(1))
        optimizer = torch.optim.SGD([weight, unused], 0.1, foreach=False)
        (weight * weight).sum().backward()
        optimizer.step()
        classes = {word: label for text, label in train.values for word in text.split()}
        shared = {w for text, label in train.values for w in text.split() if classes[w] != label}
        telling = lambda text: min((classes.keys() & text.split()) - shared)
        return lambda texts: [classes[telling(text)] for text in texts]

    if __name__ == "__main__":
        import pandas
        fit(pandas.read_csv(sys.argv[1]), None)
"""


@pytest.fixture
def project(folder, mock_cuda):
    folder.write("trainer.py", TRAINER)
    folder.write(
        "reprogate.toml", '[targets.mine]\nfunction = "trainer:fit"\nverify_device = false'
    )
    folder.environ |= mock_cuda
    folder.environ.pop("CUDA_VISIBLE_DEVICES", None)
    return folder.mode("honest")


def test_each_gpu_cell_has_its_device_to_itself(project):
    ran = project.scenario("eval-output-shape", "--device", "all", "--jobs", "6")
    assert ran.code == 0, ran.err
    assert {cell["device"] for cell in ran.cells.values()} == {"cpu", "cuda:0", "cuda:1"}


def test_an_outer_cuda_visible_devices_is_respected(project):
    one = {"CUDA_VISIBLE_DEVICES": "1"}
    ran = project.scenario("clean-training", "--device", "all", "--device", "cuda:1", env=one)
    assert list(ran.verdicts.values()) == ["pass", "pass", "lost"]
    assert "driver shows 1 GPUs" in ran.cells["clean-training/mine/current/cuda:1"]["message"]


FUNCTION, COMMAND = 'function = "trainer:fit"', 'command = "python trainer.py {train} {device}"'


@pytest.mark.parametrize(
    ("target", "mode", "asked", "really"),
    [
        (FUNCTION, "cuda:1", "cuda:1", None),
        (FUNCTION, "cpu", "cuda:0", "cpu"),
        (COMMAND, "cpu", "cuda:0", "cpu"),
        (COMMAND, "cuda:0", "cuda:1", "cuda:0"),
        (COMMAND, "cuda:0 1", "cuda:1", None),
        ('command = "python trainer.py {train}"', "cuda:0", "cuda:0", None),
    ],
)
def test_the_parameters_show_where_it_trained(project, target, mode, asked, really):
    project.write("trainer.py", TORCH_TRAINER)
    project.write("reprogate.toml", f"[targets.mine]\n{target}")
    cell = project.mode(mode).scenario("clean-training", "--device", asked).cell
    assert cell["signature"] == (really and f"wrong result: silent run on {really}"), cell["log"]
    assert cell["outcome"] == ("fail" if really else "pass") and "verified" not in cell["message"]


def test_a_function_that_never_starts_cuda_ran_on_the_cpu(project):
    ran = project.mode("cpu").scenario("clean-training", "--device", "cuda:1")
    assert ran.cell["signature"] == "wrong result: silent run on cpu"


def test_an_open_context_verifies_nothing(project):
    accepted = project.scenario("clean-training", "--device", "cuda")
    assert accepted.code == 0 and "its device is not verified" in accepted.cell["message"]
    project.write("reprogate.toml", f"[targets.mine]\n{FUNCTION}")
    ran = project.scenario("clean-training", "--device", "cuda")
    assert ran.code == 3 and "verify_device = false" in ran.cell["message"]


def test_a_cpu_cell_sees_no_gpu(project):
    count = "from reprogate.runtime.asking import ask_cuda\n"
    count += "s = scenario('count', target=False)(lambda cell: str(len(ask_cuda().gpus)))"
    ran = project.plugin(count).scenario("count", "--device", "all")
    assert [cell["message"] for cell in ran.cells.values()] == ["0", "2", "2"]


def test_code_that_needs_a_gpu_is_told_that_its_cell_hides_them(project):
    project.toy().write("train.py", "raise RuntimeError('No CUDA GPUs are available')")
    assert 'devices = ["cuda"]' in project.scenario("clean-training").cell["doctor"][0]


def test_a_mig_instance_is_named_by_its_own_id(project):
    said = subprocess.check_output(
        [sys.executable, cuda.__file__], env=project.environ | {"MOCK_MIG": "1"}
    )
    assert [id[:8] for _, id, _ in json.loads(said)["gpus"]] == ["MIG-a1a1", "MIG-a2a2"]


def test_an_error_that_only_synchronising_shows_fails_its_own_cell_alone(project):
    flags = ["--scenario", "unseen-label", "--device", "cuda", "--jobs", "1"]
    poisoned, following = (
        project.mode("assert").scenario("missing-label-key[]", *flags).cells.values()
    )
    assert poisoned["signature"] == "exception: CUDA error: device-side assert triggered"
    assert following["verdict"] == "pass"


def test_a_declared_gpu_that_is_absent_is_red(folder):
    folder.toy(top='devices = ["cpu", "cuda:0"]', command="python train.py {train} {device}")
    ran = folder.scenario("clean-training", env={"CUDA_VISIBLE_DEVICES": ""})
    lost = ran.cells["clean-training/toy/current/cuda:0"]
    assert (ran.code, lost["verdict"]) == (1, "lost")
    assert "cuda:0 is not there: the NVIDIA driver shows 0 GPUs" in lost["message"]


@pytest.fixture
def real_gpu(folder, cuda_python):
    if not visible_gpus():
        pytest.skip("needs a GPU")
    folder.write("reprogate.toml", f'devices = ["cuda"]\n[envs.gpu]\ninterpreter = "{cuda_python}"')
    return folder


@pytest.mark.gpu
def test_a_real_device_side_assert_leaves_the_next_cell_unharmed(real_gpu):
    targets = ["--target", "torch-naive", "--target", "torch"]
    naive, guarded = real_gpu.scenario("missing-label-key[]", *targets).cells.values()
    assert "device-side assert" in naive["message"] or "CUBLAS_STATUS" in naive["message"]
    assert guarded["verdict"] == "pass"


@pytest.mark.gpu
def test_a_real_gpu_agrees_with_the_cpu(real_gpu):
    cell = real_gpu.scenario("backend-parity").cell
    assert cell["verdict"] == "pass" and "torch on cuda:0" in cell["message"]
