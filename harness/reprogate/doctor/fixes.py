"""The commands that mend an environment, ready to paste."""

from __future__ import annotations

import importlib.metadata
import re
import shlex
import sysconfig
from pathlib import Path

from packaging.utils import canonicalize_name

from reprogate.api.checks import Survey
from reprogate.doctor import knowledge

_WHEELS = knowledge.FACTS["wheels"]


def pip(survey: Survey, *words: str) -> str:
    """Spell a pip command for the surveyed interpreter."""
    if survey.python is None:
        return shlex.join(["pip", *words])
    if "pip" in survey.packages:
        return shlex.join([str(survey.python), "-m", "pip", *words])
    kept = [word for word in words[1:] if word != "--yes"]
    return shlex.join(["uv", "pip", words[0], "--python", str(survey.python), *kept])


def reinstall(survey: Survey, name: str) -> str:
    version = survey.packages[name].partition("+")[0]
    return pip(survey, "install", "--force-reinstall", "--no-deps", f"{name}=={version}")


def distributions(survey: Survey, prefix: str) -> list[importlib.metadata.Distribution]:
    folders = [
        found for path in survey.paths for found in sorted(path.glob(f"{prefix}*.dist-info"))
    ]
    return [importlib.metadata.PathDistribution(folder) for folder in folders]


def owner(survey: Survey, file: Path) -> str | None:
    """Give the installed distribution that a native library came from."""
    tops = [part for part in file.resolve().parts if part in ("torch", "onnxruntime", "nvidia")]
    for distribution in distributions(survey, tops[-1]) if tops else ():
        if f"/{file.name}," in (distribution.read_text("RECORD") or ""):
            return canonicalize_name(distribution.name)
    return None


def supply(survey: Survey, library: str, cuda: int | None) -> str:
    """Return the command or advice that installs a missing NVIDIA library from its wheel."""
    wheel = knowledge.wheel_of(library)
    if wheel is None or cuda is None or cuda not in _WHEELS["cuda_versions"]:
        return f"Install {library} from NVIDIA. Its wheel for CUDA {cuda or '?'} is unknown here."
    name = f"nvidia-{wheel}" + (f"-cu{cuda}" if knowledge.is_suffixed(wheel, cuda) else "")
    version = knowledge.major(library)
    installed = survey.packages.get(name, "")
    if installed and (wheel in _WHEELS["unversioned"] or installed.startswith(f"{version}.")):
        return reinstall(survey, name)
    spec = name if wheel in _WHEELS["unversioned"] or not version else f"{name}=={version}.*"
    if survey.folder is not None:
        platform = " --platform win_amd64" if library.endswith(".dll") else ""
        return (
            f"Put {library} beside the others. It is in: pip download --no-deps{platform} '{spec}'"
        )
    pins = [each for dist in distributions(survey, "torch-") for each in dist.requires or ()]
    pinned = [
        pin.partition(";")[0].strip() for pin in pins if re.match(rf"{name}=={version}\.", pin)
    ]
    return pip(survey, "install", pinned[0] if pinned else spec)


def wheel_folder(survey: Survey, library: str, cuda: int) -> Path:
    """Give the folder in which a library lies once its wheel is installed."""
    wheel = str(knowledge.wheel_of(library))
    packages = (survey.find("onnxruntime") or Path(sysconfig.get_path("platlib"), "-")).parent
    middle = wheel.replace("-", "_") if knowledge.is_suffixed(wheel, cuda) else f"cu{cuda}"
    return packages / "nvidia" / middle / "lib"
