"""``reprogate cache``."""

from __future__ import annotations

import time
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch
from reprogate.errors import UsageError, require_posix, unknown

_ACTIONS = ("list", "prune")
_DAY = 24 * 3600


def command(
    action: Annotated[str, typer.Argument(metavar="[list|prune]", show_default=False)] = "list",
    older_than: Annotated[
        float, option("--older-than", "DAYS", "Prune those unused for so long. Default: 30.")
    ] = 30,
    everything: Annotated[bool, switch("--all", "Prune all that are not in use.")] = False,
    json: options.Json = None,
) -> None:
    """List or prune the environments that reprogate has built."""
    require_posix("the cache")
    from json import dumps

    from reprogate.cli.outputs import STDOUT, check_outputs, write_output
    from reprogate.environments.cache import cache_folder, entries
    from reprogate.reports.console import open_console, say
    from reprogate.storage.documents import SCHEMA

    if action not in _ACTIONS:
        raise unknown("action", action, _ACTIONS)
    if not older_than >= 0:
        raise UsageError("--older-than takes a number of days, 0 or more.")
    check_outputs([("--json", json)], [])
    console, listed = open_console(stderr=json == STDOUT), []
    for entry in entries():
        days, size = (time.time() - entry.last_used) / _DAY, entry.size()
        state = f"used {days:.0f} days ago" if entry.about else "unfinished"
        if action == "prune" and (everything or days >= older_than):
            try:
                state = "removed" if entry.remove() else "in use"
            except OSError as error:
                raise UsageError(f"cannot prune {entry.path}: {error.strerror}.") from None
        say(console, f"{entry.path.name} {size / 1e6:>6,.0f} MB  {state:<17} {entry.about or ''}")
        listed.append(
            {"path": str(entry.path), "packages": entry.about, "bytes": size, "state": state}
        )
    kept = sum(each["state"] != "removed" for each in listed)
    say(console, f"environments in {cache_folder()}: {kept}", "bold")
    if json:
        write_output(json, dumps({"schema": SCHEMA, "envs": listed}, indent=2) + "\n", "the list")
