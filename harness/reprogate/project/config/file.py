"""Finding and parsing the config file. What its keys mean is in ``project``."""

import tomllib
from pathlib import Path

from reprogate.errors import UsageError
from reprogate.project.files import decode, read_bytes

FILE_NAME = "reprogate.toml"


def find_config(path: Path | None) -> tuple[Path, object] | None:
    """Return the path and table of the named config, or the nearest up to the repository root."""
    if path is not None:
        table = _table(path)
        if table is None:
            raise UsageError(f"config {path} has no [tool.reprogate] table. Add one.")
        return path, table
    here = Path.cwd()
    for folder in (here, *here.parents):
        for candidate in (folder / FILE_NAME, folder / "pyproject.toml"):
            table = _table(candidate) if candidate.exists() else None
            if table is not None:
                return Path(candidate.name) if folder == here else candidate, table
        if (folder / ".git").exists():
            break
    return None


def _table(path: Path) -> object:
    raw = read_bytes(path, "config")
    shared = path.name == "pyproject.toml"
    try:
        text = decode(raw)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"config {path} is not UTF-8 at line {line}. Save it as UTF-8.") from None
    if shared and "reprogate" not in text:
        return None
    try:
        content = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"config {path} is not valid TOML: {error}.") from None
    tools = content.get("tool")
    nested = tools.get("reprogate") if isinstance(tools, dict) else None
    return nested if shared or nested is not None else content
