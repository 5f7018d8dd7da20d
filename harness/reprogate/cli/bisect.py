"""``reprogate bisect``."""

from pathlib import Path
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option
from reprogate.errors import INCOMPLETE, require_posix


def command(
    good: Annotated[
        str, option("--good", "OLD", "Where it passes: a version, a lock file or a date.")
    ],
    bad: Annotated[str, option("--bad", "NEW", "Where it fails: older or newer.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[PACKAGE] [-- COMMAND...]", show_default=False)
    ] = None,
    requirements: Annotated[
        Path | None, option("--requirements", "FILE", "What to resolve as of each date.")
    ] = None,
    scenario: Annotated[str | None, option("--scenario", "ID", "Run this, or ID[VARIANT].")] = None,
    target: Annotated[list[str] | None, option("--target", "NAME", "Run it on this.")] = None,
    env: Annotated[str | None, option("--env", "NAME", "Hold this one's packages fixed.")] = None,
    match: Annotated[
        str | None, option("--match", "REGEX", "Only a failure whose output matches counts.")
    ] = None,
    timeout: Annotated[float | None, option("--timeout", "S", "Seconds for one run.")] = None,
    json: options.Json = None,
    markdown: options.Markdown = None,
    config: options.Config = None,
    writable: options.Writable = None,
    show_private: options.ShowPrivate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the package, and its release, at which a scenario or a command changes."""
    require_posix("bisect")
    from reprogate.commands.bisect import summary
    from reprogate.commands.bisect.confirming import Unsteady
    from reprogate.commands.bisect.question import Question, bisect
    from reprogate.output.console import open_console, say, status
    from reprogate.output.files import STDOUT, Outputs, files_named_by
    from reprogate.output.privacy.door import Door
    from reprogate.text import one_line

    inputs = [config, requirements, Path(good), Path(bad), *files_named_by(words or ())]
    outputs = Outputs({"--json": json, "--markdown": markdown}, inputs, overwrite)
    ends = good, bad, requirements
    question = Question(
        words or (), *ends, scenario, target or (), env, match, timeout, config, writable or ()
    )
    door = Door(show_private)

    def tell(result: str, what: str, detail: str) -> None:
        say(open_console(stderr=True), f"{result:<9}{what}  {one_line(detail)}".strip())

    try:
        with status("searching"):
            found = bisect(question, door, tell)
    except Unsteady as problem:
        say(open_console(stderr=True), f"reprogate: {problem}")
        raise typer.Exit(INCOMPLETE) from None
    with outputs:
        outputs.report(found, {"--json": type(found).to_json, "--markdown": summary.render}, door)
    if markdown != STDOUT:
        say(open_console(stderr=json == STDOUT), "\n" + summary.render(found).rstrip())
