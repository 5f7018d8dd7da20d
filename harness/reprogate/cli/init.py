"""``reprogate init``."""

from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.errors import INCOMPLETE


def command(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", show_default=False)
    ] = None,
    writable: options.Writable = None,
    show_private: options.ShowPrivate = False,
) -> None:
    """Write reprogate.toml in this folder: for a command that works here, or as a template.

    Exits 0 if the command's config passes clean-training, 1 if it fails, and 3 if it cannot be
    judged.
    """
    from reprogate.commands.init.writing import FILE, write_for_command, write_starter
    from reprogate.output import terminal
    from reprogate.output.console import open_console, say
    from reprogate.output.privacy.door import Door

    console, progress = open_console(), open_console(stderr=True)
    if not words:
        write_starter()
        say(
            console,
            f"Wrote {FILE}. Name your training code under [targets], then run: reprogate run",
        )
        return
    written = write_for_command(
        words,
        writable or (),
        Door(show_private),
        lambda line: say(progress, f"reprogate: {line}", "bold"),
    )
    say(console, f"\nWrote {FILE}:\n\n{written.text}")
    for line in written.draft.variables.advice(written.text):
        say(console, line, "yellow")
    if written.proof is None:
        say(
            console,
            "It cannot run yet. Answer its questions, then run: reprogate run",
            "bold yellow",
        )
        raise typer.Exit(INCOMPLETE)
    terminal.show_lines(console, written.proof)
    terminal.show_results(console, written.proof)
    if written.passes and written.proof.exit_code:
        say(console, written.proof.summary, "bold yellow")
    elif written.proof.exit_code:
        say(console, "It does not pass yet. Mend the config as the message says.", "bold red")
    else:
        say(console, "It works. Now try the faults on it: reprogate run", "bold green")
    raise typer.Exit(written.proof.exit_code)
