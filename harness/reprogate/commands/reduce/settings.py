"""The flags of ``reduce``, checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reprogate.commands.reduce.probes import DATA
from reprogate.errors import BAD_PATTERN, UsageError
from reprogate.project.durations import parse_duration


@dataclass(frozen=True)
class Settings:
    command: Sequence[str]
    match: re.Pattern[str] | None = None
    budget: float | None = None
    timeout: float | None = None
    jobs: int = 1
    scrub: bool = True
    writable: Sequence[str] = ()


def parse_settings(
    words: list[str],
    match: str | None,
    budget: str | None,
    timeout: str | None,
    jobs: int,
    scrub: bool,
    writable: Sequence[str],
) -> Settings:
    if not any(DATA in word for word in words):
        raise UsageError("put {data} in the command, where it takes the file: -- train.py {data}")
    if jobs < 1:
        raise UsageError("--jobs must be 1 or more.")
    try:
        pattern = re.compile(match, re.MULTILINE) if match else None
    except BAD_PATTERN as error:
        raise UsageError(f"--match is not a regular expression: {error}.") from None
    in_all = None if budget is None else parse_duration("--budget", budget)
    for_one_run = None if timeout is None else parse_duration("--timeout", timeout)
    return Settings(words, pattern, in_all, for_one_run, jobs, scrub, writable)
