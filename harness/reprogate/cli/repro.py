"""``reprogate repro``."""

from pathlib import Path
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option

_LOG_LINES = 12


def command(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", show_default=False)],
    target: Annotated[
        str | None, option("--target", "NAME", "torch, ort or your own. Default: torch and ort.")
    ] = None,
    env: Annotated[
        str | None, option("--env", "NAME", "Default: yours, or the scenario's ready ones.")
    ] = None,
    export: Annotated[
        Path | None, option("--export", "FILE.py", "Write a standalone script instead.")
    ] = None,
    config: options.Config = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Show a scenario's fault happening, and then its passing side. It builds what it needs."""
    from reprogate.commands.repro import demonstrate, standalone_script
    from reprogate.output.console import open_console, say, show_fact, status
    from reprogate.output.files import STDOUT, Outputs
    from reprogate.output.layout import CellGroup
    from reprogate.text import printable

    console = open_console(stderr=export == STDOUT)
    if export:
        with Outputs({"--export": export}, [config], overwrite) as outputs:
            outputs.write("--export", standalone_script(scenario, target, config).decode())
        say(console, f"wrote {export}; it lists its own dependencies, for uv run or pipx run")
        return
    with status("running"):
        shown = demonstrate(scenario, target, env, config)
    say(console, shown.description, "bold")
    for heading, cells in shown.sides.items():
        if cells:
            say(console, f"\n{heading}", "bold underline")
        for cell in cells:
            style = {"pass": "green", "fail": "red"}.get(cell.outcome, "yellow")
            say(console, f"\n{cell.outcome} {cell.id}", style)
            log = printable(cell.log).strip().splitlines()[-_LOG_LINES:]
            if log and cell.outcome != "skip":
                show_fact(console, "log", "\n".join(log))
            for label, text in CellGroup([cell], shown.faults.get(cell.fault or "")).facts():
                show_fact(console, "result" if label == "now" else label, text)
    say(console, f"\n{shown.conclusion}", "bold")
    raise typer.Exit(shown.exit_code)
