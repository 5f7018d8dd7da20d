"""``reprogate list``."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer

from reprogate.cli import options
from reprogate.errors import unknown

_Listed = dict[str, list[dict[str, Any]]]
_KINDS = ("scenarios", "faults", "targets")


def command(
    kind: Annotated[
        str | None, typer.Argument(metavar="[scenarios|faults|targets]", show_default=False)
    ] = None,
    config: options.Config = None,
    json: options.Json = None,
    markdown: options.Markdown = None,
    overwrite: options.Overwrite = False,
) -> None:
    """List the scenarios, faults and targets that plugins and the config declare."""
    from json import dumps

    from reprogate.commands.listing import list_entries
    from reprogate.output.console import open_console, say, show_fact
    from reprogate.output.files import Outputs
    from reprogate.output.privacy.door import Door
    from reprogate.project.config.project import Config, load_project
    from reprogate.project.plugins import load_catalogue
    from reprogate.project.report import SCHEMA

    if kind is not None and kind not in _KINDS:
        raise unknown("list", kind, _KINDS)
    project = load_project(config)
    catalogue = load_catalogue(project.config.plugins, project.root)
    everything = list_entries(catalogue, project.config)
    listed = {name: everything[name] for name in ([kind] if kind else _KINDS)}
    with Outputs({"--json": json, "--markdown": markdown}, [project.file], overwrite) as outputs:
        door = Door()
        door.admit(project.text, str(list_entries(catalogue, Config.model_construct())))
        renderers: dict[str, Callable[[_Listed], str]] = {
            "--json": lambda each: dumps({"schema": SCHEMA, **each}, indent=2) + "\n",
            "--markdown": lambda each: "\n".join(_markdown(each)),
        }
        outputs.report(listed, renderers, door)
    if outputs.take_stdout:
        return
    console = open_console()
    for name, entries in listed.items():
        if kind is None:
            say(console, f"{name} (details: reprogate list {name})", "bold")
            say(console, "".join(f"  {entry['id']}\n" for entry in entries))
            continue
        for entry in entries:
            say(console, entry["id"], "bold")
            for label, value in entry.items():
                if value and label != "id":
                    show_fact(console, label, value if isinstance(value, str) else ", ".join(value))


def _markdown(listed: _Listed) -> Iterator[str]:
    from reprogate.output.escaping import code, text

    def spell(value: str | list[str]) -> str:
        if isinstance(value, str):
            return text(value)
        return ", ".join(
            f"<{v}>" if re.fullmatch(r"https://[\w./-]+", v) else code(v) for v in value
        )

    for name, entries in listed.items():
        yield f"# {name.capitalize()}\n\nWritten by `reprogate list {name} --markdown -`.\n"
        for entry in entries:
            yield f"## {entry['id']}\n"
            for label, value in entry.items():
                if value and label != "id":
                    yield f"- **{label}:** {spell(value)}"
            yield ""
