"""``reprogate bisect``."""

from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option
from reprogate.errors import require_posix


def command(
    package: Annotated[str, typer.Argument(metavar="PACKAGE", show_default=False)],
    good: Annotated[str, option("--good", "VERSION", "A release on which it passes.")],
    bad: Annotated[str, option("--bad", "VERSION", "One on which it fails: older or newer.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", show_default=False)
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
) -> None:
    """Find the release of a package at which a scenario or a command changes."""
    require_posix("bisect")
    from reprogate.bisecting import summary
    from reprogate.bisecting.question import Question, bisect
    from reprogate.cli.outputs import STDOUT, check_outputs, write_output
    from reprogate.messages.text import one_line
    from reprogate.reports.console import open_console, say

    check_outputs([("--json", json), ("--markdown", markdown)], [config])
    question = Question(
        package, good, bad, scenario, words or (), target or (), env, match, timeout, config
    )
    progress = open_console(stderr=True)
    found = bisect(
        question,
        lambda t: say(
            progress, f"{t.result:<9}{package} {t.version}  {one_line(t.detail)}".strip()
        ),
    )
    if json:
        write_output(json, found.to_json(), "the JSON report")
    if markdown:
        write_output(markdown, summary.render(found), "the Markdown report")
    if markdown != STDOUT:
        say(open_console(stderr=json == STDOUT), "\n" + summary.render(found).rstrip())
