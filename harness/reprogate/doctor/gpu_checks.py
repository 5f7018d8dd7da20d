"""Checks of the driver and the GPUs against the builds that are to use them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from reprogate.api.checks import Finding, Survey
from reprogate.doctor import fixes
from reprogate.doctor.builds import Build, find_builds
from reprogate.doctor.knowledge import FACTS
from reprogate.doctor.nvml import Gpu, ask_driver
from reprogate.doctor.package_checks import ort_distributions

_VARIABLE = "CUDA_VISIBLE_DEVICES"


def cuda_builds(survey: Survey) -> Iterator[Finding | str]:
    """Where a GPU is present or required, report CPU-only builds or the lack of any build."""
    builds = find_builds(survey)
    lacking = [b for b in builds if not b.cuda and not b.on_gpu.damaged]
    if survey.folder is not None and len(lacking) < len(builds):
        return
    wanted = survey.gpu is not None or (survey.python and ask_driver().gpus)
    if not builds and wanted:
        fix = fixes.pip(survey, "install", "torch")
        yield Finding(
            "cpu-only-build", "neither torch nor ORT is installed", fix, None, "info", True
        )
    for build in lacking if wanted else ():
        message = f"{build.name} is a CPU-only build, and cannot use a GPU"
        yield Finding("cpu-only-build", message, _gpu_build(survey, build), None, "warning", True)


def driver(survey: Survey) -> Iterator[Finding | str]:
    builds = [build for build in find_builds(survey) if build.cuda]
    if os.name != "nt" and any(name.endswith(".dll") for build in builds for name in build.needs):
        yield "unknown from here: the Windows machine's driver"
        return
    found = ask_driver()
    if found.version is None and not builds and survey.gpu is None:
        yield "no NVIDIA driver, and nothing here needs one"
    elif found.version is None or not found.gpus:
        yield Finding(
            "cuda-driver",
            f"no working NVIDIA driver with a GPU was found ({found.problem or 'it shows none'})",
            "Install the driver, or reboot after upgrading it. Start a container with --gpus all. "
            "Then check with: nvidia-smi",
            "nvcuda.dll" if os.name == "nt" else "libcuda.so.1",
            "warning",
            blocks_cuda=True,
        )
    else:
        yield f"driver {found.version}: {', '.join(gpu.name for gpu in found.gpus)}"
        for build in builds:
            yield _driver_suits(found.version, build)
        yield from _visibility(survey, found.gpus)
        for build in builds:
            yield from _architectures(survey, build, visible_gpus(found.gpus))


def visible_gpus(gpus: list[Gpu]) -> list[Gpu]:
    """Apply ``CUDA_VISIBLE_DEVICES``, which CUDA reads up to its first entry that names no GPU."""
    if _VARIABLE not in os.environ:
        return gpus
    visible = []
    for entry in (each.strip() for each in os.environ[_VARIABLE].split(",")):
        named = [
            gpu
            for index, gpu in enumerate(gpus)
            if entry == str(index)
            or entry.startswith("MIG-")
            or (entry and gpu.uuid.startswith(entry))
        ]
        if not named:
            break
        visible.append(named[0])
    return visible


def _driver_suits(version: str, build: Build) -> Finding | str:
    least = FACTS["driver"]["minimum"].get(str(build.cuda))
    if least is None:
        return f"unknown: which driver CUDA {build.cuda} needs. It is newer than the data."
    if int(version.partition(".")[0]) >= least:
        return f"the driver is new enough for {build.name}'s CUDA {build.cuda}"
    return Finding(
        "cuda-driver",
        f"{build.name} is built for CUDA {build.cuda}, which needs driver {least}, not {version}",
        f"Upgrade the driver to {least} or later, or install a build for an older CUDA.",
        severity="warning",
        blocks_cuda=True,
    )


def _visibility(survey: Survey, gpus: list[Gpu]) -> Iterator[Finding]:
    count, setting = len(visible_gpus(gpus)), os.environ.get(_VARIABLE)
    blocks = (survey.gpu or 0) >= count
    if blocks or (setting and count < len(setting.split(","))):
        because = f" under {_VARIABLE}={setting!r}" if setting is not None else ""
        lacks = f", so there is no cuda:{survey.gpu or 0}" if blocks else ", fewer than it lists"
        yield Finding(
            "device-ordinal",
            f"{count} of this machine's {len(gpus)} GPUs are visible{because}{lacks}",
            f"unset {_VARIABLE}" if setting is not None else f"Ask for cuda:0 to cuda:{count - 1}.",
            severity="warning",
            blocks_cuda=blocks,
        )


def _architectures(survey: Survey, build: Build, gpus: list[Gpu]) -> Iterator[Finding | str]:
    # torch.cuda.get_arch_list() returns this string. ORT keeps no such list.
    library = survey.find("torch/lib/*torch_python.*") if build.name == "torch" else None
    listed = library and re.search(
        rb"\0(sm_\d+a?(?: (?:sm|compute)_\d+[af]?)+)\0", library.read_bytes()
    )
    held = listed[1].decode() if listed else ""
    oldest = FACTS["architecture"]["minimum"].get(str(build.cuda), 0)
    for gpu in {gpu.architecture: gpu for gpu in gpus}.values():
        # Machine code runs on later GPUs of the same major version, and PTX on any later GPU.
        runs = any(
            int(number) <= gpu.architecture
            and (kind == "compute" or int(number) // 10 == gpu.architecture // 10)
            for kind, number in re.findall(r"(sm|compute)_(\d+)", held)
        )
        if gpu.architecture < oldest or (held and not runs):
            yield Finding(
                "cuda-arch-unsupported",
                f"{gpu.name} is sm_{gpu.architecture}, and {build.name} holds code for "
                f"{held or f'sm_{oldest} or later'}",
                "Install a build for this GPU: newer CUDA for a new one, older for an old one.",
                severity="warning",
                blocks_cuda=True,
            )
        elif held:
            yield f"{build.name} holds code for sm_{gpu.architecture}"
        else:
            yield f"unknown: whether {build.name} runs on sm_{gpu.architecture}. Use --probe."


def _gpu_build(survey: Survey, build: Build) -> str:
    if build.name == "torch":
        return "Install a CUDA build of torch: https://pytorch.org/get-started/locally/"
    owners = list(ort_distributions(survey))
    if not owners:
        return "Use the GPU package, such as Microsoft.ML.OnnxRuntime.Gpu or TorchSharp-cuda-linux."
    twin = "onnxruntime-training" if "training" in owners[0] else "onnxruntime-gpu"
    remove = fixes.pip(survey, "uninstall", "--yes", *owners)
    return f"{remove} && {fixes.pip(survey, 'install', twin)}"
