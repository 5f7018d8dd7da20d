"""``reprogate.run``: the ``run`` command as a function."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

from reprogate.api.names import check_list
from reprogate.data.options import ReadOptions, columns_as_flag
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly
from reprogate.output.privacy.results_door import ResultsDoor
from reprogate.project.stored.results import Results
from reprogate.project.stored.selection import Axes

_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("config", "data", "eval", "baseline", "tokenizer", "python"), Path),
    "encoder": os.fspath,
    "text": str,
    "text_pair": str,
    "label": columns_as_flag,
}


def run(
    *,
    config: str | os.PathLike[str] | None = None,
    scenarios: Sequence[str] = (),
    targets: Sequence[str] = (),
    envs: Sequence[str] = (),
    devices: Sequence[str] = (),
    data: str | os.PathLike[str] | None = None,
    eval: str | os.PathLike[str] | None = None,
    text: str | int | None = None,
    text_pair: str | int | None = None,
    label: str | int | Sequence[str | int] | None = None,
    task: str | None = None,
    split: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    header: bool | None = None,
    skip_lines: int | None = None,
    sheet: str | None = None,
    baseline: str | os.PathLike[str] | None = None,
    update_baseline: bool = False,
    force: bool = False,
    last_failed: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    isolation: Literal["fork", "fresh"] = "fork",
    executor: str = "local",
    shard: str | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    python: str | os.PathLike[str] | None = None,
    show_private: bool = False,
) -> Results:
    """Do what ``reprogate run`` does with these flags, printing nothing.

    The results are those of ``--json``: private words are hidden, unless ``show_private``.

    :raises UsageError: where the command exits with 2.
    """
    flags = dict(locals())  # each keyword is a field of Request or of ReadOptions
    for axis in Axes.model_fields:
        check_list(axis, flags[axis])
    for name, convert in _CONVERSIONS.items():
        if flags[name] is not None:
            flags[name] = convert(flags[name])
    reading = ReadOptions(**{field.name: flags[field.name] for field in fields(ReadOptions)})
    request = Request.of({**flags, "reading": reading})
    door = ResultsDoor(show_private)
    return door.share(run_quietly(request, door=door))
