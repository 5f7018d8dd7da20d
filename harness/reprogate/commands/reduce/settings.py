"""The flags of ``reduce``, checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reprogate.commands.reduce.probes import DATA
from reprogate.errors import BAD_PATTERN, UsageError

_UNITS = {"s": 1, "m": 60, "h": 3600}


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
    seconds = _seconds("--budget", budget), _seconds("--timeout", timeout)
    return Settings(words, pattern, *seconds, jobs, scrub, writable)


def _seconds(flag: str, time: str | None) -> float | None:
    if time is None:
        return None
    part = r"(\d+(?:\.\d+)?) ?(?:(s|m|h)(?:ec|in|r)?|$)"
    parts = re.findall(part, time) if re.fullmatch(f"(?:{part})+", time) else []
    seconds = sum(float(number) * _UNITS[unit or "s"] for number, unit in parts)
    if not seconds:
        raise UsageError(
            f"{flag} takes a time above zero, such as 90s, 10m or 1h30m, not {time!r}."
        )
    return seconds
