"""GPU cells. Only the tests marked `gpu` meet a real one; the others mock the driver."""

import pytest

from reprogate.environments.devices import visible_gpus

TRAINER = """
    import ctypes, os, pathlib, time
    from collections import Counter, defaultdict

    def fit(train, device):
        mode = pathlib.Path("mode").read_text()
        if device != "cpu" and mode != "cpu":
            ordinal = 0 if mode == "first" else int(device[5:])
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


@pytest.fixture
def project(folder, mock_cuda):
    folder.write("trainer.py", TRAINER)
    folder.write("reprogate.toml", '[targets.mine]\nfunction = "trainer:fit"')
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


@pytest.mark.parametrize(("mode", "really"), [("cpu", "cpu"), ("first", "cuda:0")])
def test_the_device_that_really_ran_is_verified(project, mode, really):
    ran = project.mode(mode).scenario("clean-training", "--device", "cuda:1")
    assert ran.cell["signature"] == f"wrong result: silent run on {really}"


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
