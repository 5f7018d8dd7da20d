"""``reprogate cache``."""

from pathlib import Path
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch
from reprogate.errors import UsageError, require_posix, unknown

_ACTIONS = ("list", "prune")


def command(
    action: Annotated[str, typer.Argument(metavar="[list|prune]", show_default=False)] = "list",
    older_than: Annotated[
        float, option("--older-than", "DAYS", "Prune those unused for so long. Default: 30.")
    ] = 30,
    everything: Annotated[bool, switch("--all", "Prune all that are not in use.")] = False,
    json: options.Json = None,
    overwrite: options.Overwrite = False,
) -> None:
    """List or prune the environments that reprogate has built."""
    require_posix("the cache")
    from json import dumps

    from reprogate.envs.cache import cache_folder
    from reprogate.envs.pruning import list_venvs
    from reprogate.output.console import open_console, say
    from reprogate.output.files import Outputs
    from reprogate.project.report import SCHEMA

    if action not in _ACTIONS:
        raise unknown("action", action, _ACTIONS)
    if not older_than >= 0:
        raise UsageError("--older-than takes a number of days, 0 or more.")
    outputs = Outputs({"--json": json}, [], overwrite)
    console, listed = open_console(stderr=outputs.take_stdout), []
    days = 0 if everything else older_than
    for venv in list_venvs(days if action == "prune" else None):
        size = f"{venv.bytes / 1e6:>6,.0f} MB"
        say(console, f"{Path(venv.path).name} {size}  {venv.state:<17} {venv.packages or ''}")
        listed.append(venv._asdict())
    kept = sum(each["state"] != "removed" for each in listed)
    say(console, f"environments in {cache_folder()}: {kept}", "bold")
    if json:
        with outputs:
            outputs.write("--json", dumps({"schema": SCHEMA, "envs": listed}, indent=2) + "\n")
