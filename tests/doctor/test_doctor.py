"""doctor on environments made here: real ELF files from gcc, judged beside the real loader."""

import getpass
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from made_up_venv import Venv, having

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


@pytest.fixture
def venv(folder):
    return Venv(folder)


@pytest.mark.slow
def test_a_healthy_cpu_environment_is_green_until_cuda_is_required(folder):
    ran = folder.cli("doctor", "--probe", "--json", "-")
    assert ran.code == 0
    assert {"torch computed on cpu", "onnxruntime computed on cpu"} <= set(
        ran.document["checks"][-1]["notes"]
    )
    required = folder.cli("doctor", "--require", "cuda", "--json", "-")
    assert required.code == 1 and having(required, "cpu-only-build")


def test_every_missing_library_is_named_at_once(venv):
    root = venv.torch(["libcudart.so.12", "libcublas.so.12", "libcusparse.so.12", "libnccl.so.2"])
    venv.wheels("libcudart.so.12")
    venv.library("nvidia/x/lib/libcusparse.so.12", ["libnvJitLink.so.12"])
    ran = venv.doctor()
    missing = having(ran, "cuda-library-missing")
    ldd = subprocess.run(
        ["ldd", root], capture_output=True, text=True, env=venv.folder.environ
    ).stdout
    assert set(missing) == {line.split()[0] for line in ldd.splitlines() if "not found" in line}
    assert (
        ran.code == 1 and "libcusparse.so.12 needs it" in missing["libnvJitLink.so.12"]["message"]
    )
    assert missing["libnccl.so.2"]["fix"].endswith("'nvidia-nccl-cu12==2.*'")


@pytest.mark.parametrize(
    ("kind", "inherited"), [("--disable-new-dtags", True), ("--enable-new-dtags", False)]
)
def test_rpath_serves_the_libraries_below_and_runpath_does_not(venv, kind, inherited):
    venv.torch(["libcusparse.so.12"], kind)
    venv.wheels("libnvJitLink.so.12")
    venv.library("nvidia/x/lib/libcusparse.so.12", ["libnvJitLink.so.12"])
    missing = list(having(venv.doctor(), "cuda-library-missing"))
    assert missing == ([] if inherited else ["libnvJitLink.so.12"])


def test_cudnns_own_parts_count(venv):
    venv.torch(["libcudnn.so.9"])
    venv.wheels("libcudnn.so.9", "libcudnn_graph.so.9")
    missing = having(venv.doctor(), "cuda-library-missing")
    assert "libcudnn_ops.so.9" in missing and "libcudnn_graph.so.9" not in missing


@pytest.mark.parametrize(
    ("kind", "shadowed"), [("--disable-new-dtags", False), ("--enable-new-dtags", True)]
)
def test_a_copy_on_the_library_path_shadows_only_a_runpath(venv, kind, shadowed):
    venv.torch(["libcublas.so.12"], kind)
    venv.wheels("libcublas.so.12")
    old = venv.library(venv.folder.path / "old" / "libcublas.so.12", source="char a[9999] = {1};")
    ran = venv.doctor(env={"LD_LIBRARY_PATH": str(old.parent)})
    assert list(having(ran, "cuda-library-mismatch")) == ["libcublas.so.12"] * shadowed


def test_mixed_major_versions(venv):
    venv.torch(["libcudart.so.11.0", "libcudnn.so.8"])
    venv.wheels("libcudart.so.11.0", "libcudnn.so.8")
    venv.ort(["libcudart.so.12", "libcudnn.so.9"])
    said = str([each["message"] for each in venv.doctor().document["findings"]])
    assert "torch is built for CUDA 11 but ONNX Runtime is built for CUDA 12" in said
    assert "libcudnn.so.8 is another major version than libcudnn.so.9" in said


def test_ort_needs_its_wheels_on_the_path_and_the_printed_fix_does_that(venv):
    venv.ort(["libcublas.so.11"])
    venv.wheels("libcublas.so.11")
    ran = venv.doctor()
    assert ran.code == 0 and not having(ran, "cuda-library-missing")
    fix = having(ran, "cuda-library-not-on-path")[None]["fix"]
    path = subprocess.run(
        ["sh", "-c", f"{fix}; printf $LD_LIBRARY_PATH"], capture_output=True, text=True
    )
    after = venv.doctor(env={"LD_LIBRARY_PATH": path.stdout})
    assert [each["fault"] for each in after.document["findings"]] == ["cuda-driver"]


def test_two_ort_distributions_and_what_removing_one_leaves(venv):
    for name in ("onnxruntime", "onnxruntime-gpu"):
        venv.install(name, "1.19.2", ["onnxruntime/__init__.py"])
    assert "own the same files" in having(venv.doctor(), "package-clash")[None]["message"]
    for removed in ("onnxruntime", "onnxruntime-1.19.2.dist-info"):
        shutil.rmtree(venv.packages / removed)
    ran = venv.doctor()
    assert ran.code == 1 and "onnxruntime-gpu==1.19.2" in having(ran, "package-clash")[None]["fix"]


@pytest.mark.parametrize(
    ("ort", "said"), [("1.19.2", "at most 10"), ("1.23.0", "at most 11"), ("2.5", "unknown")]
)
def test_onnx_against_orts_ceiling(venv, ort, said):
    venv.install("onnxruntime", ort, ["onnxruntime/__init__.py"])
    venv.install("onnx", "1.18.0")
    venv.folder.write(venv.packages / "onnx/onnx-ml.proto", "  IR_VERSION = 0x000000000000000B;")
    ran = venv.doctor()
    assert said in ran.err and bool(having(ran, "model-version-unsupported")) == (ort == "1.19.2")


def test_a_truncated_library(venv):
    venv.torch()
    _, cublas = venv.wheels("libcudart.so.12", "libcublas.so.12")
    os.truncate(cublas, 5000)
    ran = venv.doctor()
    message = having(ran, "cuda-library-missing")[cublas.name]["message"]
    assert ran.code == 1 and "truncated" in message.replace(venv.folder.path.name, "")


def test_a_plain_folder(venv):
    native = venv.folder.path / "runtimes" / "linux-x64" / "native"
    venv.library(native / "libLibTorchSharp.so", ["libtorch_cpu.so", "libc10.so"])
    venv.library(native / "libc10.so")
    ran = venv.folder.cli("doctor", "--path", "runtimes", "--json", "-")
    assert (ran.code, list(having(ran, "native-runtime-missing"))) == (1, ["libtorch_cpu.so"])


@pytest.mark.parametrize(
    ("on_import", "seconds", "said"),
    [
        ("import ctypes; ctypes.string_at(0)", 99, "SIGSEGV"),
        ("import time; time.sleep(600)", 1, "did not finish"),
    ],
)
def test_a_crash_or_hang_in_the_probe_is_a_finding(venv, on_import, seconds, said):
    venv.folder.write(venv.packages / "torch/__init__.py", on_import)
    ran = venv.doctor("--probe", "--timeout", seconds)
    assert ran.code == 1 and said in ran.document["findings"][-1]["message"]


def test_a_check_that_crashes_is_shown(folder):
    folder.write(
        "mine.py", "from reprogate import Check\nC = Check('mine', lambda survey: [1 / 0])"
    )
    ran = folder.toy(top='plugins = ["mine.py"]').cli("doctor")
    assert ran.code == 1 and "the check mine crashed: ZeroDivisionError" in ran.out


def test_markdown_has_no_home_folder_and_no_user_name(venv):
    venv.torch()
    home = str(venv.folder.path)
    ran = venv.folder.cli("doctor", "--python", venv.python, "--markdown", "-", env={"HOME": home})
    assert "libcublas.so.12" in ran.out and "/venv/bin/python" in ran.out
    assert venv.folder.path.name not in ran.out and getpass.getuser() not in ran.out


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--python /bin/true", "not a Python interpreter"),
        ("--python absent", "No such file"),
        (f"--python {Path(__file__)}", "cannot run"),
        ("--path absent", "cannot read the folder"),
        ("--path .", "holds no .so"),
        ("--require cdua", "Did you mean 'cuda'?"),
    ],
)
def test_bad_input(folder, flags, said):
    assert said in folder.cli("doctor", *flags.split()).refusal()


def test_an_unreadable_folder(folder):
    (folder.path / "top" / "locked").mkdir(parents=True)
    (folder.path / "top" / "locked").chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    command = [*as_a_user, sys.executable, "-m", "reprogate", "doctor", "--path", "top"]
    ran = subprocess.run(command, cwd=folder.path, capture_output=True, text=True)
    (folder.path / "top" / "locked").chmod(0o700)
    assert (ran.returncode, "locked: Permission denied" in ran.stderr) == (2, True), ran.stderr


def test_run_explains_a_lost_device_cell(folder):
    ran = folder.scenario("clean-training", "--target", "torch", "--device", "cuda:77")
    assert ran.cell["verdict"] == "lost"
    assert ran.cell["doctor"][0].startswith("torch is a CPU-only build")
    assert all(f"doctor:  {line}" in ran.err for line in ran.cell["doctor"])


def test_a_loaded_library_answers_to_its_soname(venv):
    native = venv.folder.path / "native"
    venv.library(native / "libonnxruntime-genai.so", ["libonnxruntime.so.1"])
    venv.library(native / "libonnxruntime.so", soname="libonnxruntime.so.1")
    load = "import ctypes, sys; [*map(ctypes.CDLL, sys.argv[1:])]"
    subprocess.run([sys.executable, "-c", load, *sorted(native.iterdir())[::-1]], check=True)
    assert venv.folder.cli("doctor", "--path", "native").code == 0
