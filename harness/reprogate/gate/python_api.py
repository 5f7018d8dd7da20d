"""``reprogate.run``: the ``run`` command as a function."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from reprogate.api.names import check_list
from reprogate.data.options import ReadOptions, spell_columns
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly
from reprogate.output.privacy.results_door import ResultsDoor
from reprogate.project.stored.results import Results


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
    axes = {"scenarios": scenarios, "targets": targets, "envs": envs, "devices": devices}
    for axis, names in axes.items():
        check_list(axis, names)
    text, text_pair = (None if column is None else str(column) for column in (text, text_pair))
    request = Request(
        config=None if config is None else Path(config),
        scenarios=scenarios,
        targets=targets,
        envs=envs,
        devices=devices,
        data=None if data is None else Path(data),
        eval=None if eval is None else Path(eval),
        reading=ReadOptions(
            text,
            spell_columns(label),
            format,
            encoding,
            separator,
            quote,
            header,
            skip_lines,
            sheet,
            task,
            text_pair,
            split,
        ),
        baseline=None if baseline is None else Path(baseline),
        update_baseline=update_baseline,
        force=force,
        last_failed=last_failed,
        jobs=jobs,
        timeout=timeout,
        isolation=isolation,
        executor=executor,
        shard=shard,
        tokenizer=None if tokenizer is None else Path(tokenizer),
        encoder=None if encoder is None else os.fspath(encoder),
        python=None if python is None else Path(python),
    )
    door = ResultsDoor(show_private)
    return door.share(run_quietly(request, door=door))
