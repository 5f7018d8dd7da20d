"""``reprogate report``."""

from pathlib import Path
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.errors import UsageError


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="RESULTS.json...", readable=False, show_default=False)
    ],
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    force: options.Force = False,
    json: options.Json = None,
    junit: options.JUnit = None,
    html: options.Html = None,
    markdown: options.Markdown = None,
    report: options.Reports = None,
    config: options.Config = None,
    verbose: options.Verbose = False,
    show_private: options.ShowPrivate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Merge and render saved results. With --baseline, gate them again. Exits as `run` does."""
    from reprogate.gate.judging.recording import update
    from reprogate.gate.judging.saved_results import load_results
    from reprogate.output import terminal
    from reprogate.output.console import open_console
    from reprogate.output.destinations import Destinations
    from reprogate.output.privacy.results_door import ResultsDoor
    from reprogate.project.plugins import load_catalogue, project_catalogue

    if (update_baseline and not baseline) or (force and not update_baseline):
        raise UsageError(
            "to record saved results, give both --baseline FILE and --update-baseline."
        )
    results = load_results(files, baseline, update_baseline)
    # The config matters only for a plugin's reporter: saved results render anywhere.
    catalogue = project_catalogue(config) if report or config else load_catalogue()
    built_in = {"json": json, "junit": junit, "html": html, "markdown": markdown}
    inputs = [*files, baseline]
    reports = Destinations(catalogue.reporters, built_in, report or (), inputs, overwrite)
    if baseline and update_baseline:
        update(baseline, results, force)
    reports.write(
        results, ResultsDoor.for_saved(results, show_private), config.parent if config else Path()
    )
    console = open_console(stderr=reports.take_stdout)
    terminal.show_lines(console, results)
    terminal.show_results(console, results, verbose)
    terminal.show_summary(console, results)
    raise typer.Exit(results.exit_code)
