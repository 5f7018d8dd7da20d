"""``reprogate run``."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from reprogate.cli import options
from reprogate.cli.options import option, switch
from reprogate.data.options import ReadOptions

_Names = list[str] | None


@options.reads_data
def command(
    reading: ReadOptions,
    config: options.Config = None,
    scenario: Annotated[
        _Names, option("--scenario", "ID", "Run only this, or ID[VARIANT].")
    ] = None,
    target: Annotated[_Names, option("--target", "NAME", "Run only this target.")] = None,
    env: Annotated[_Names, option("--env", "NAME", "Run only in this environment.")] = None,
    device: Annotated[_Names, option("--device", "D", "cpu, cuda, cuda:N or all.")] = None,
    last_failed: Annotated[bool, switch("--last-failed", "Run only what was last red.")] = False,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    force: options.Force = False,
    jobs: Annotated[int | None, option("--jobs", "N", "Cells to run at once.")] = None,
    timeout: Annotated[float | None, option("--timeout", "S", "Seconds for one cell.")] = None,
    isolation: Annotated[str, option("--isolation", "HOW", "fork (default) or fresh.")] = "fork",
    shard: Annotated[str | None, option("--shard", "I/N", "Run part I of N of the plan.")] = None,
    executor: Annotated[str, option("--executor", "NAME", "local (default) or ray.")] = "local",
    json: options.Json = None,
    junit: options.JUnit = None,
    html: options.Html = None,
    markdown: options.Markdown = None,
    report: options.Reports = None,
    verbose: options.Verbose = False,
    data: Annotated[Path | None, option("--data", "FILE", "Use your own rows.")] = None,
    eval: Annotated[Path | None, option("--eval", "FILE", "Evaluate on these rows.")] = None,
    tokenizer: Annotated[
        Path | None, option("--tokenizer", "FILE", "Your tokenizer.json or vocab.txt.")
    ] = None,
    encoder: Annotated[
        str | None, option("--encoder", "NAME", "Have the reference fine-tune this encoder.")
    ] = None,
    python: Annotated[
        Path | None, option("--python", "PATH", "The interpreter of `current`. Default: this one.")
    ] = None,
    show_private: options.ShowPrivate = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Run scenarios against targets, and gate the outcomes.

    Exits 0 if green, 1 if red, 2 on bad usage and 3 if incomplete.
    """
    from reprogate.gate import steps
    from reprogate.gate.request import Request
    from reprogate.gate.running.loading import load
    from reprogate.output import terminal
    from reprogate.output.console import open_console
    from reprogate.output.destinations import Destinations
    from reprogate.output.privacy.results_door import ResultsDoor

    request = Request(
        config=config,
        scenarios=scenario or (),
        targets=target or (),
        envs=env or (),
        devices=device or (),
        data=data,
        eval=eval,
        reading=reading,
        baseline=baseline,
        update_baseline=update_baseline,
        force=force,
        last_failed=last_failed,
        jobs=jobs,
        timeout=timeout,
        isolation=isolation,
        executor=executor,
        shard=shard,
        tokenizer=tokenizer,
        encoder=encoder,
        python=python,
    )
    with load(request, door=ResultsDoor(show_private)) as run:
        inputs = [run.request.data, run.request.eval, run.project.file, run.baseline_file]
        built_in = {"json": json, "junit": junit, "html": html, "markdown": markdown}
        reports = Destinations(run.catalogue.reporters, built_in, report or (), inputs, overwrite)
        console = open_console(stderr=reports.take_stdout)
        plan = steps.plan(run)
        with terminal.progress(console, [key.id for key in plan.cells]) as finished:
            execution = steps.execute(run, plan, finished)
        results = steps.judge(run, execution)
        # Each step happens even if the one before it fails: the results took long to get.
        with contextlib.ExitStack() as then:
            then.callback(terminal.show_results, console, results, verbose)
            then.callback(reports.write, results, run.door, run.project.root)
            steps.record(run, results)
        terminal.show_summary(console, results)
    raise typer.Exit(results.exit_code)
