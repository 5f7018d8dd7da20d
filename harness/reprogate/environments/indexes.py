"""Where the user gets packages from. uv ignores pip's settings, so they are translated for it."""

from __future__ import annotations

import configparser
import contextlib
import os
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reprogate.environments.unavailable import Unavailable

_TRUE = ("1", "true", "yes", "on")


@dataclass
class Indexes:
    """``default`` is ``None`` for the public index. ``for_uv`` is what only pip had been told."""

    default: str | None = None
    extra: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    no_index: bool = False
    certificates: list[str] = field(default_factory=list)
    trusted_hosts: list[str] = field(default_factory=list)
    uv_tables: list[dict[str, Any]] = field(default_factory=list)
    for_uv: dict[str, str] = field(default_factory=dict)


def find_indexes(root: Path) -> Indexes:
    """Read uv's settings as they apply in ``root``. Where uv has none of a kind, take pip's."""
    found, pip = _uv_settings(root), _pip_settings()
    if not (found.default or found.extra):
        found.default, found.extra = pip.get("index-url"), pip.get("extra-index-url", "").split()
        found.no_index |= pip.get("no-index", "").lower() in _TRUE
        found.for_uv["UV_DEFAULT_INDEX"] = found.default or ""
        found.for_uv["UV_INDEX"] = " ".join(found.extra)
        # pip picks from all its indexes, where uv would stop at the first that has the package.
        found.for_uv["UV_INDEX_STRATEGY"] = "unsafe-best-match" if found.extra else ""
    if not found.find_links:
        places = map(os.path.expanduser, pip.get("find-links", "").split())
        # pip passes over a folder that is not there, and uv would stop.
        found.find_links = [
            place if "://" in place else os.path.abspath(place)
            for place in places
            if "://" in place or os.path.exists(place)
        ]
        found.for_uv["UV_FIND_LINKS"] = ",".join(found.find_links)
    found.trusted_hosts = (
        os.environ.get("UV_INSECURE_HOST") or pip.get("trusted-host", "")
    ).split()
    found.for_uv["UV_INSECURE_HOST"] = " ".join(found.trusted_hosts)
    found.for_uv["SSL_CLIENT_CERT"] = pip.get("client-cert", "")
    found.for_uv["ALL_PROXY"] = pip.get("proxy", "")
    found.for_uv = {k: v for k, v in found.for_uv.items() if v and not os.environ.get(k)}
    bundles = [os.environ.get(name) for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")]
    named = (os.path.expanduser(each) for each in (*bundles, pip.get("cert")) if each)
    found.certificates = list(dict.fromkeys(filter(os.path.isfile, named)))
    return found


def _config_homes() -> list[Path]:
    """Give the folders of system and user settings, the weakest first."""
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    user = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return [Path(folder) for folder in (*reversed(system), "/etc", user)]


def _pip_settings() -> dict[str, str]:
    *system, _, user = (home / "pip/pip.conf" for home in _config_homes())
    older = [
        os.path.expanduser(f"~/{at}/pip.conf") for at in (".pip", "Library/Application Support/pip")
    ]
    named = os.environ.get("PIP_CONFIG_FILE", "")
    own: list[str | Path] = [] if os.path.exists(named) else [*older, user]
    files: list[str | Path] = [*system, "/etc/pip.conf", *own, Path(sys.prefix, "pip.conf"), named]
    parser = configparser.RawConfigParser(strict=False)
    for file in [] if named == os.devnull else files:
        try:
            parser.read(file, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):  # its message would quote a line's password
            raise Unavailable(f"pip's settings in {file} cannot be read. Mend the file.") from None
    pairs = [
        pair for name in ("global", "install") if name in parser for pair in parser.items(name)
    ]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value.strip() for name, value in pairs if value}


def _uv_settings(root: Path) -> Indexes:
    found = Indexes()
    for folder, table in _uv_tables(root):
        found.uv_tables += [table] if table else []
        # uv names what is wrong with its own settings, when it runs.
        with contextlib.suppress(AttributeError, KeyError, TypeError):
            _add_uv_table(found, folder, {**table, **table.get("pip", {})})
    environ = os.environ
    found.default = environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL") or found.default
    listed = f"{environ.get('UV_INDEX', '')} {environ.get('UV_EXTRA_INDEX_URL', '')}".split()
    # An entry may be NAME=URL.
    found.extra += [
        each.partition("=")[2] if "=" in each.split(":")[0] else each for each in listed
    ]
    found.find_links += filter(None, environ.get("UV_FIND_LINKS", "").split(","))
    return found


def _add_uv_table(found: Indexes, folder: Path, table: dict[str, Any]) -> None:
    def place(named: str) -> str:
        return named if "://" in named else str(folder / named)

    found.default = place(table["index-url"]) if "index-url" in table else found.default
    found.extra += map(place, table.get("extra-index-url", ()))
    found.find_links += map(place, table.get("find-links", ()))
    found.no_index = bool(table.get("no-index", found.no_index))
    for index in table.get("index", ()):
        if index.get("format") == "flat":
            found.find_links.append(place(index["url"]))
        elif index.get("default"):
            found.default = place(index["url"])
        elif not index.get("explicit"):
            found.extra.append(place(index["url"]))


def _uv_tables(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    def read(file: Path) -> dict[str, Any] | None:
        try:
            table: dict[str, Any] = tomllib.loads(file.read_text(encoding="utf-8"))
            return table["tool"]["uv"] if file.name == "pyproject.toml" else table
        except (OSError, ValueError, KeyError, TypeError):
            return None

    if os.environ.get("UV_CONFIG_FILE"):
        files = [Path(os.environ["UV_CONFIG_FILE"]).absolute()]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in _TRUE:
        files = []
    else:
        near = (at / name for at in (root, *root.parents) for name in ("uv.toml", "pyproject.toml"))
        files = [home / "uv/uv.toml" for home in _config_homes()]
        files += [file for file in near if read(file) is not None][:1]
    return ((file.parent, read(file) or {}) for file in files)
