"""``reprogate reduce``."""

from pathlib import Path
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch, writable_paths
from reprogate.data.options import ReadOptions
from reprogate.errors import INCOMPLETE, require_posix


@options.reads_data
def command(
    reading: ReadOptions,
    file: options.DataFile,
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND {data}", show_default=False)],
    out: Annotated[Path, option("--out", "FILE", "Write the reduced file here.")],
    match: Annotated[
        str | None, option("--match", "REGEX", "The output that counts as this failure.")
    ] = None,
    budget: Annotated[
        str | None, option("--budget", "TIME", "Stop after, say, 90s or 10m.")
    ] = None,
    timeout: Annotated[str | None, option("--timeout", "TIME", "When one run has hung.")] = None,
    jobs: Annotated[int, option("--jobs", "N", "Runs at once. Default: 1.")] = 1,
    no_scrub: Annotated[bool, switch("--no-scrub", "Keep the original values.")] = False,
    bundle: Annotated[Path | None, option("--bundle", "ZIP", "Write a bug report's files.")] = None,
    json: options.Json = None,
    writable: options.Writable = None,
    show_private: options.ShowPrivate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Shrink a data file to the fewest rows on which COMMAND fails, and scrub them.

    Exits 0 when done, and 3 if the failure needs original content or the budget ran out.
    """
    require_posix("reduce")
    from reprogate.commands.reduce.files import reduce_file
    from reprogate.commands.reduce.reduction import Unsteady
    from reprogate.commands.reduce.settings import parse_settings
    from reprogate.output.console import open_console, say, status
    from reprogate.output.files import Outputs, files_named_by
    from reprogate.output.privacy.door import Door

    allowed = writable_paths(None, writable)
    settings = parse_settings(words, match, budget, timeout, jobs, not no_scrub, allowed)
    paths = {"--out": out, "--bundle": bundle, "--json": json}
    door = Door(show_private)

    def tell(line: str) -> None:
        say(open_console(stderr=True), line, "dim")

    with Outputs(paths, [file, *files_named_by(words)], overwrite) as outputs:
        try:
            with status("reading") as show:
                report, code = reduce_file(file, reading, settings, out, bundle, door, tell, show)
        except Unsteady as problem:
            say(open_console(stderr=True), f"reprogate: {problem}")
            raise typer.Exit(INCOMPLETE) from None
        outputs.report(report, {"--json": type(report).to_json}, door)
    say(open_console(stderr=outputs.take_stdout), report.message)
    raise typer.Exit(code)
