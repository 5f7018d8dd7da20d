"""Flags that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer


def option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False, readable=False)


def switch(name: str, help: str) -> Any:
    return typer.Option(*name.split(), help=help, show_default=False)


Config = Annotated[Path | None, option("--config", "FILE", "The config. Default: the nearest one.")]
Baseline = Annotated[
    Path | None, option("--baseline", "FILE", "Recorded outcomes to compare with.")
]
UpdateBaseline = Annotated[bool, switch("--update-baseline", "Record these outcomes.")]
Force = Annotated[bool, switch("--force", "Record even outcomes that are unfit.")]
Json = Annotated[Path | None, option("--json", "FILE", "Write JSON; - is standard output.")]
JUnit = Annotated[Path | None, option("--junit", "FILE", "Write JUnit XML.")]
Html = Annotated[Path | None, option("--html", "FILE", "Write one self-contained page.")]
Markdown = Annotated[Path | None, option("--markdown", "FILE", "Write Markdown.")]
Reports = Annotated[
    list[str] | None, option("--report", "NAME=FILE", "Write a format that a plugin adds.")
]
Verbose = Annotated[bool, switch("--verbose -v", "Show how each cell passed, and whole logs.")]

Python = Annotated[Path | None, option("--python", "PATH", "The interpreter to inspect.")]
DataFile = Annotated[Path, typer.Argument(metavar="FILE", readable=False, show_default=False)]
Text = Annotated[str | None, option("--text", "COL", "The text column: a name or 0-based index.")]
Label = Annotated[
    str | None, option("--label", "COL", "The label column: a name or 0-based index.")
]
Format = Annotated[
    str | None, option("--format", "NAME", "csv, jsonl, json, parquet, xlsx or fasttext.")
]
Encoding = Annotated[str | None, option("--encoding", "NAME", "The data's encoding, as cp1252.")]
Separator = Annotated[str | None, option("--separator", "CHAR", "The data's separator, or tab.")]
Quote = Annotated[str | None, option("--quote", "CHAR", "The data's quote character, or none.")]
Header = Annotated[bool | None, switch("--header/--no-header", "Whether the data has a header.")]
SkipLines = Annotated[
    int | None, option("--skip-lines", "N", "Title lines above the data's table.")
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The worksheet that holds the data.")]
