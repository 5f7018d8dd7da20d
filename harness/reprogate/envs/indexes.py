"""Where the user gets packages from. uv ignores pip's settings, so they are translated for it."""

import configparser
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from uv import find_uv_bin

from reprogate.errors import Unavailable

_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_TRUE = ("1", "true", "yes", "on")


@dataclass(frozen=True)
class Indexes:
    """pip's index settings translated for uv, and the facts that affect which wheels uv picks."""

    for_uv: dict[str, str]  # environment variables
    no_index: bool
    certificates: list[str]
    wheel_folders: list[str]
    steering: list[str]  # changes whenever uv could resolve the same requirements differently

    def offer(self, package: str, file: Path) -> bool:
        """Say whether one that is kept in a folder on this machine links to this very file."""
        places = [*self.wheel_folders, *" ".join(self.for_uv.values()).split()]
        pages = [Path(local_path(place), package, "index.html") for place in places]
        return any(
            (page.parent / unquote(link.removeprefix("file://"))).resolve() == file.resolve()
            for page in filter(Path.is_file, pages)
            for link in re.findall(r'href="([^"#]+)', page.read_text("utf-8", "replace"))
        )


def find_indexes(root: Path) -> Indexes:
    """Ask uv for its settings in ``root``. Where it has none of a kind, take pip's."""
    settings, pip = _uv_settings(root), _pip_settings()
    formats = re.findall(r"(?s)\bexplicit: false,.*?\bformat: (\w+)", settings)
    folders = [unquote(path) for path in re.findall(r'\bpath: "(.+)"', settings)]
    for_uv, no_index = {}, False
    if "Simple" not in formats:
        extra = " ".join(pip.get("extra-index-url", "").split())
        for_uv = {"UV_DEFAULT_INDEX": pip.get("index-url", ""), "UV_INDEX": extra}
        # pip picks from all its indexes, where uv would stop at the first that has the package.
        for_uv["UV_INDEX_STRATEGY"] = "unsafe-best-match" if extra else ""
        no_index = pip.get("no-index", "").lower() in _TRUE
    if "Flat" not in formats:
        places = map(os.path.expanduser, pip.get("find-links", "").split())
        # pip passes over a folder that is not there, and uv would stop.
        links = [p if "://" in p else os.path.abspath(p) for p in places]
        links = [place for place in links if "://" in place or os.path.exists(place)]
        for_uv["UV_FIND_LINKS"] = ",".join(links)
        folders += map(local_path, links)
    steering = [settings, str(no_index), *for_uv.values()]
    for_uv["UV_INSECURE_HOST"] = " ".join(pip.get("trusted-host", "").split())
    for_uv["SSL_CLIENT_CERT"] = pip.get("client-cert", "")
    for_uv["ALL_PROXY"] = pip.get("proxy", "")
    # pip trusts the system's authorities, a company's among them. uv would trust only its own.
    for_uv["UV_SYSTEM_CERTS"] = "" if "UV_NATIVE_TLS" in os.environ else "1"
    bundles = [os.environ.get(name) for name in _BUNDLES]
    named = (os.path.expanduser(each) for each in (*bundles, pip.get("cert")) if each)
    return Indexes(
        {name: value for name, value in for_uv.items() if value and not os.environ.get(name)},
        no_index,
        list(dict.fromkeys(filter(os.path.isfile, named))),
        list(filter(os.path.isdir, folders)),
        steering,
    )


def local_path(place: str) -> str:
    """Turn a ``file://`` URL into a path, and leave anything else as it is."""
    return unquote(place.removeprefix("file://")) if place.startswith("file://") else place


def _uv_settings(root: Path) -> str:
    """Return uv's resolved install settings as it prints them, with timestamps removed."""
    # Loading certificates would take most of the call's time.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("SSL_")}
    command = [find_uv_bin(), "pip", "install", "--show-settings", "--color", "never", "any"]
    asked = subprocess.run(
        command, cwd=root, env=environ, capture_output=True, encoding="utf-8", errors="replace"
    )
    settings = asked.stdout.partition("PipInstallSettings")[2]
    if not settings or len(re.findall(r"\bIndex \{", settings)) != settings.count(" explicit: "):
        said = " ".join(asked.stderr.split()) or "it prints them in a new way. Install an older uv."
        raise Unavailable(f"uv's settings cannot be read: {said}")
    return re.sub(r"tv_n?sec: \d+", "", settings)


def _pip_settings() -> dict[str, str]:
    """Read pip's files and variables. uv ignores them, and pip itself may not be installed."""
    system = reversed((os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep))
    user = ["~/.pip", "~/Library/Application Support/pip"]
    user.append(f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/pip")
    named = os.environ.get("PIP_CONFIG_FILE", "")
    folders = [
        *(f"{each}/pip" for each in system),
        "/etc",
        *([] if os.path.exists(named) else user),
    ]
    files = [*(os.path.expanduser(f"{each}/pip.conf") for each in (*folders, sys.prefix)), named]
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
