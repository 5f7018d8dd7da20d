"""``doctor``'s findings for a device cell that did not pass."""

from __future__ import annotations

from pathlib import Path

from reprogate.catalogue.plugins import Catalogue
from reprogate.doctor.checklist import examine
from reprogate.doctor.image import examine_image
from reprogate.doctor.surveying import survey_python
from reprogate.errors import UsageError


def cuda_blockers(
    catalogue: Catalogue, python: str | None, image: str | None, gpu: int
) -> list[str]:
    """Say, a line each, what keeps an interpreter or an image from using a GPU."""
    try:
        if image:
            report = examine_image(image, python, catalogue, gpu)
        else:
            survey = survey_python(Path(python) if python else None, gpu)
            report = examine(survey, catalogue.checks.values())
    except UsageError as error:
        return [str(error)]
    return [f"{f.message}. Fix: {f.fix}" for f in report.findings if f.severity == "error"]
