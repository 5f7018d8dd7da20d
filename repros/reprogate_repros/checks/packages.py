"""Checks of Python packages against each other, and against what they declare that they require."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from reprogate import Finding, Survey
from reprogate_repros.checks import fixes
from reprogate_repros.checks.knowledge import FACTS

_NUMPY_USERS = {
    "torch": "torch/lib/*torch_python.*",
    "onnxruntime": "onnxruntime/capi/onnxruntime_pybind11_state*",
}
# The check of libraries knows whether these are needed, and a system's own copy will do.
_NATIVE = re.compile(r"nvidia-.*|cuda-.*|(?:pytorch-)?triton.*")
# Other builds of one package, under other names.
_BUILD = re.compile(r"-(?:training|gpu|cpu|directml|openvino|headless|binary|nightly|wheel)\b")


def ort_distributions(survey: Survey) -> dict[str, list[str]]:
    """Return the distributions that own the ``onnxruntime`` package, each with its files."""
    owners: dict[str, list[str]] = {}
    for distribution in fixes.distributions(survey, "onnxruntime"):
        files = [
            line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").split()
        ]
        if "onnxruntime/__init__.py" in files:
            name = canonicalize_name(distribution.name)
            code = [
                file for file in files if file.startswith("onnxruntime/") and ".pyc" not in file
            ]
            owners[name] = [str(distribution.locate_file(file)) for file in code]
    return owners


def packages(survey: Survey) -> Iterator[Finding | str]:
    if survey.python is None:
        return
    yield f"Python {survey.packages['python']} at {survey.python}"
    for path in survey.paths:
        if not os.access(path, os.R_OK | os.X_OK):
            yield Finding(
                None, f"{path} is on sys.path and cannot be read", f"chmod -R a+rX {path}"
            )
    owners = ort_distributions(survey)
    names = [name for name in ("torch", *owners, "onnx", "numpy") if name in survey.packages]
    yield ", ".join(f"{name} {survey.packages[name]}" for name in names) or "no torch and no ORT"
    if not owners:
        return
    # The build that can do most is the one to keep.
    keep = max(owners, key=lambda name: ("training" in name, name != "onnxruntime"))
    gone = sum(not os.path.exists(file) for file in owners[keep])
    if len(owners) > 1:
        yield Finding(
            "package-clash",
            f"{' and '.join(owners)} own the same files: the last installed wins, and removing "
            "one breaks the other",
            f"{fixes.uninstall(survey, *owners)} && {fixes.reinstall(survey, keep)}",
        )
    elif gone:
        yield Finding(
            "package-clash",
            f"{keep} is installed but {gone} of its files are gone, as happens when another "
            "ONNX Runtime distribution is removed from beside it",
            fixes.reinstall(survey, keep),
        )


def numpy_abi(survey: Survey) -> Iterator[Finding | str]:
    """Report builds for numpy 1 under numpy 2: they name ``numpy.core``, never ``numpy._core``."""
    numpy = survey.packages.get("numpy")
    if not numpy or Version(numpy).major < 2:
        return
    for package, pattern in _NUMPY_USERS.items():
        library = survey.find(pattern)
        if library is None or not library.stat().st_size:
            continue
        with (
            library.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            old = data.find(b"numpy._core._multiarray_umath") < 0 <= data.find(b"numpy.core._multi")
        if old:
            message = f"{package} was built for numpy 1, and numpy {numpy} is installed"
            yield Finding("numpy-abi", message, fixes.pip(survey, "install", "numpy<2"))
        else:
            yield f"{package} works with numpy {numpy}"


def ir_version(survey: Survey) -> Iterator[Finding | str]:
    schema, runtimes = survey.find("onnx/onnx*.proto"), list(ort_distributions(survey))
    if schema is None or not runtimes:
        return
    stamped = re.search(
        r"IR_VERSION = (0x\w+)", schema.with_name("onnx-ml.proto").read_text("utf-8")
    )
    facts, ort = FACTS["ir_version"], Version(survey.packages[runtimes[0]])
    if stamped is None or ort.release[:2] > Version(facts["newest_known"]).release:
        yield f"unknown: the highest IR version of ONNX Runtime {ort}, which is newer than the data"
        return
    writes = int(stamped[1], 16)
    reached = [value for release, value in facts["since"].items() if ort >= Version(release)]
    loads = max(reached, default=min(facts["since"].values()) - 1)
    message = f"onnx {survey.packages.get('onnx')} stamps new models with IR version {writes}"
    message += f", and ONNX Runtime {ort} loads at most {loads}"
    fix = f"Set model.ir_version = {loads} before saving, or install an older onnx."
    if writes > loads:
        yield Finding("model-version-unsupported", message, fix, severity="warning")
    else:
        yield message


def requirements(survey: Survey) -> Iterator[Finding | str]:
    """Report unmet requirements: errors in the ML stack, and warnings in any other package."""
    if survey.python is None:
        return
    needs = {name: _applicable(survey, texts) for name, texts in survey.requirements().items()}
    unmet = [(name, need) for name in needs for need in needs[name] if not _is_met(survey, need)]
    for name, need in unmet:
        installed = survey.packages.get(need.name)
        # One release must satisfy everybody, or the fix only moves the problem.
        wishes = [other for each in needs.values() for other in each if other.name == need.name]
        pins = [f"{each.name}{each.specifier}" for each in wishes if each.specifier]
        wanted = f"{need.name}{need.specifier}"
        state = f"{installed} is installed" if installed else "it is not installed"
        yield Finding(
            "library-version-skew" if installed else "missing-package",
            f"{name} {survey.packages.get(name, '')} requires {wanted}, and {state}",
            fixes.pip(survey, "install", *dict.fromkeys([wanted, *pins])),
            need.name,
            "error" if _BUILD.sub("", name) in survey.ml_stack else "warning",
        )
    if needs and not unmet:
        yield "every declared requirement is met"


def _applicable(survey: Survey, texts: Sequence[str]) -> list[Requirement]:
    """Parse the requirements that apply to the surveyed Python with no extra."""
    python = survey.packages["python"]
    markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    needs = []
    for text in (each for each in texts if "extra ==" not in each):
        with contextlib.suppress(ValueError):  # a path or a URL, which names no version
            need = Requirement(text)
            need.name = canonicalize_name(need.name)
            if not need.marker or need.marker.evaluate({**markers, "extra": ""}):
                needs.append(need)
    return needs


def _is_met(survey: Survey, need: Requirement) -> bool:
    if _NATIVE.fullmatch(need.name):
        return True
    if need.name not in survey.packages:
        return any(_BUILD.sub("", name) == need.name for name in survey.packages)
    try:
        return need.specifier.contains(survey.packages[need.name], prereleases=True)
    except ValueError:  # a version that cannot be compared
        return True
