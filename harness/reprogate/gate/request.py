"""What a run is asked to do: the flags of ``reprogate run``."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from reprogate.api.scenario import Scenario
from reprogate.data.options import ReadOptions, columns_as_flag
from reprogate.errors import UsageError, unknown
from reprogate.project.config.project import Config, Project
from reprogate.project.stored.cell_key import CPU, CURRENT, CellKey
from reprogate.project.stored.results import MOST_SHARDS

ISOLATIONS = ("fork", "fresh")
_COLUMNS = {"text", "text_pair", "label"}


@dataclass(frozen=True)
class Request:
    config: Path | None = None
    scenarios: Sequence[str] = ()
    targets: Sequence[str] = ()
    envs: Sequence[str] = ()
    devices: Sequence[str] = ()
    data: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    baseline: Path | None = None
    update_baseline: bool = False
    force: bool = False
    last_failed: bool = False
    jobs: int | None = None
    timeout: float | None = None
    isolation: str = "fork"
    executor: str = "local"
    shard: str | None = None
    tokenizer: Path | None = None
    eval: Path | None = None
    encoder: str | None = None
    python: Path | None = None
    with_naive: bool = False  # adds the naive twin of each default target
    gated: bool = True  # if false, no baseline and no rerun of failures: for repro and bisect

    def __post_init__(self) -> None:
        if self.isolation not in ISOLATIONS:
            raise unknown("isolation", self.isolation, ISOLATIONS)
        if self.jobs is not None and self.jobs < 1:
            raise UsageError("--jobs must be 1 or more.")
        if self.timeout is not None and not 0 < self.timeout <= 1e6:
            raise UsageError("--timeout must be above 0 and at most 1000000 seconds.")
        if self.encoder is not None and not self.encoder.strip():
            raise UsageError("--encoder takes a folder or a hub name.")
        if self.force and not self.update_baseline:
            raise UsageError("--force only overrides --update-baseline. Add that flag.")
        if self.shard_numbers and self.update_baseline:
            raise UsageError(
                "one shard cannot record a baseline. Give every shard's --json file to "
                "`reprogate report --baseline FILE --update-baseline`."
            )

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> "Request":
        """Take those of ``flags`` that are named as a field is, and were given."""
        names = [each.name for each in fields(cls)]
        return cls(**{name: flags[name] for name in names if flags.get(name) is not None})

    def with_data_of(self, project: Project) -> "Request":
        """Fill in the config's ``[data]``, unless ``--data`` replaces it. Other flags win too."""
        table = project.config.data
        if self.data or not self.gated:
            return self
        if table is None:
            of_file = replace(self.reading, task=None, text_pair=None)  # these suit generated rows
            if of_file.flags() or self.eval:
                flag = (of_file.flags() or ["--eval"])[0]
                raise UsageError(f"{flag} describes a data file. Add --data FILE.")
            return self
        declared = table.model_dump(exclude={"train", "eval"}, exclude_none=True)
        declared |= {key: columns_as_flag(declared[key]) for key in declared.keys() & _COLUMNS}
        given = {key: value for key, value in vars(self.reading).items() if value is not None}

        def path(named: str) -> Path:
            return Path(os.path.relpath(project.root / named))

        eval = self.eval or (path(table.eval) if table.eval else None)
        return replace(
            self, data=path(table.train), eval=eval, reading=ReadOptions(**declared | given)
        )

    @property
    def shard_numbers(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", self.shard)
        if not (found and 1 <= int(found[1]) <= int(found[2]) <= MOST_SHARDS):
            raise UsageError(
                f"--shard takes I/N, with I from 1 to N, such as 2/4. It got {self.shard!r}."
            )
        return int(found[1]), int(found[2])

    def rerun_command(
        self, key: CellKey, scenario: Scenario, config: Config, baseline: Path | None
    ) -> str:
        """Return the command that runs one cell of this request alone, judged in the same way."""
        several = len(scenario.variants) > 1
        words = ["reprogate", "run", "--scenario"]
        words.append(f"{key.scenario}[{key.variant or ''}]" if several else key.scenario)
        options = {
            "--target": key.target,
            "--env": key.env if config.envs or key.env != CURRENT else None,
            "--device": key.device if config.devices or key.device != CPU else None,
            "--config": self.config,
            "--baseline": baseline,
            "--timeout": self.timeout and f"{self.timeout:g}",
            "--isolation": self.isolation if self.isolation != "fork" else None,
            "--executor": self.executor if self.executor == "ray" else None,
            "--tokenizer": self.tokenizer if scenario.tokenizer else None,
            "--encoder": self.encoder,
            "--python": self.python,
            "--data": self.data if key.data else None,
            "--eval": self.eval if key.data else None,
        }
        words += [str(word) for pair in options.items() if pair[1] for word in pair]
        return shlex.join(words + (self.reading.flags() if key.data else []))
