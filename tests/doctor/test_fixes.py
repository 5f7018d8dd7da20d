"""Each command that doctor prints is run on a broken venv, which must then import.

The wheels are made up. Their libraries, the loader and the installer are real.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from made_up_venv import Venv
from reprogate import Survey
from reprogate_repros.checks import fixes

CUDNN = "nvidia/cudnn/lib/libcudnn.so.7"  # a release with no parts to open at run time
CUDART = "nvidia/cu13/lib/libcudart.so.13"
LOAD = "import ctypes; ctypes.CDLL(__path__[0] + '/_C.cpython.so')"


class Machine:
    def __init__(self, folder, index):
        self.folder, self.index, self.builder = folder, index, Venv(folder)
        self.python = folder.path / "broken" / "bin" / "python"
        folder.environ |= {"UV_DEFAULT_INDEX": index.url, "UV_NO_CACHE": "1"}
        folder.environ["PATH"] = f"{Path(sys.executable).parent}:{folder.environ['PATH']}"
        search = ["-Wl,-rpath,$ORIGIN/../nvidia/cudnn/lib:$ORIGIN/../nvidia/cu13/lib"]
        self.add(
            "torch",
            "2.9.0",
            LOAD,
            "torch/_C.cpython.so",
            ["libcudart.so.13", "libcudnn.so.7"],
            search,
        )
        self.add("torch", "2.9.0+cpu", LOAD, "torch/_C.cpython.so")
        self.add("torch", "2.9.0+cu130", "raise SystemExit('a CUDA build')", "torch/_C.cpython.so")
        self.add("nvidia-cuda-runtime", "13.0", "", CUDART)
        self.add("nvidia-cudnn-cu13", "7.1", "", CUDNN)
        self.add("nvidia-cudnn-cu12", "7.1", "", CUDNN)

    def add(self, name, version, code, library, *linking):
        content = self.builder.library(library, *linking).read_bytes()
        self.index.add(name, version, code, more={library: content})

    def install(self, *pins):
        self.index.venv(self.python.parents[1], *pins)
        (self.packages,) = self.python.parents[1].glob("lib/*/site-packages")

    def imports(self, module):
        return subprocess.run([self.python, "-c", f"import {module}"]).returncode == 0

    def findings(self):
        found = self.folder.cli("doctor", "--python", self.python, "--json", "-").document
        return [each for each in found["findings"] if each["fault"] != "cuda-driver"]

    def mend(self, fault, module="torch"):
        (finding,) = self.findings()
        assert finding["fault"] == fault
        subprocess.run(finding["fix"], shell=True, env=self.folder.environ, check=True)
        assert self.imports(module) and self.findings() == []


@pytest.fixture
def machine(folder, index):
    return Machine(folder, index)


@pytest.mark.parametrize("twin", [["nvidia-cudnn-cu13"], []])
def test_removing_a_stray_wheel_puts_back_the_files_that_it_takes(machine, twin):
    machine.install("torch===2.9.0", "nvidia-cuda-runtime", "nvidia-cudnn-cu12", *twin)
    machine.mend("cuda-library-mismatch")


def test_a_wheel_that_another_package_requires_is_no_stray(machine):
    machine.index.add("jax", "1.0", requires=["nvidia-cudnn-cu12>=7; extra == 'cuda'"])
    machine.install("torch===2.9.0", "nvidia-cuda-runtime", "nvidia-cudnn-cu12", "jax")
    assert machine.findings() == []


def test_a_missing_wheel(machine):
    machine.install("torch===2.9.0", "nvidia-cuda-runtime")
    assert not machine.imports("torch")
    machine.mend("cuda-library-missing")


def test_a_deleted_library(machine):
    machine.install("torch===2.9.0", "nvidia-cuda-runtime", "nvidia-cudnn-cu13")
    (machine.packages / CUDNN).unlink()
    machine.mend("cuda-library-missing")


def test_reinstalling_a_cpu_build_brings_the_same_build(machine):
    machine.install("torch==2.9.0+cpu")
    os.truncate(machine.packages / "torch/_C.cpython.so", 100)
    assert not machine.imports("torch")
    machine.mend("native-runtime-missing")


def test_two_distributions_of_ort(machine):
    machine.index.add("onnxruntime", "1.19.2", "raise SystemExit('the CPU one')")
    machine.index.add("onnxruntime-gpu", "1.19.2", more={"onnxruntime/__init__.py": ""})
    machine.install("onnxruntime", "onnxruntime-gpu")
    machine.mend("package-clash", "onnxruntime")


def test_an_unmet_requirement_and_a_build_for_numpy_1(machine):
    for version in ("1.26.4", "2.1.0"):
        machine.index.add("numpy", version)
    built = {"onnxruntime/capi/onnxruntime_pybind11_state.bin": "numpy.core._multiarray_umath"}
    code = "import numpy; assert numpy.VERSION < '2'"
    machine.index.add("onnxruntime", "1.18.0", code, ["numpy"], more=built)
    machine.install("onnxruntime")
    (finding,) = machine.findings()
    subprocess.run(finding["fix"], shell=True, env=machine.folder.environ, check=True)
    assert not machine.imports("onnxruntime")
    machine.mend("numpy-abi", "onnxruntime")


def test_windows_gets_its_own_quotes_and_folders(folder):
    folder.write("onnxruntime/capi/onnxruntime.dll", "")
    survey = Survey(Path("C:/Program Files/python.exe"), [folder.path], {"pip": "26"})
    assert fixes.pip(survey, "install", "numpy<2") == (
        '"C:/Program Files/python.exe" -m pip install "numpy<2"'
    )
    places = [fixes.wheel_folder(survey, f"cublas64_{n}.dll", n) for n in (12, 13)]
    assert places == [folder.path / "nvidia/cublas/bin", folder.path / "nvidia/cu13/bin/x86_64"]
