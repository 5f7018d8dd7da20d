"""The releases of a package that the user's indexes hold for one Python."""

from __future__ import annotations

import bisect
import logging
import os
import ssl
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version
from unearth import PackageFinder, TargetPython
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

from reprogate.environments.indexes import Indexes
from reprogate.errors import UsageError
from reprogate.messages.redaction import hide_secrets

_PUBLIC_INDEX = PackageFinder().sources[0]["url"]  # what it falls back on
_NEIGHBOURS = 3


def releases_between(
    package: str, good: Version, bad: Version, python: str, indexes: Indexes
) -> list[Version]:
    """List them from ``good`` to ``bad``. Only those two may be yanked or pre-releases."""
    found = _find(package, python, indexes)
    usual = sorted(v for v, yanked in found.items() if not (yanked or v.is_prerelease))
    for flag, end in (("--good", good), ("--bad", bad)):
        if end not in found:
            at = bisect.bisect(usual, end)
            near = ", ".join(map(str, usual[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]))
            raise UsageError(
                f"{flag}: the index has no release {end} of {package} with a wheel for this "
                f"machine and Python {python}. The nearest are: {near or 'none'}."
            )
    low, high = sorted((good, bad))
    chosen = sorted(v for v in found if v in (low, high) or (low < v < high and v in usual))
    return chosen if good < bad else chosen[::-1]


def parse_version(text: str) -> Version | None:
    """A local label such as ``+cpu`` names a build, and not a release."""
    try:
        return Version(Version(text).public)
    except InvalidVersion:
        return None


class _Client(PyPIClient):
    """unearth passes over an index that fails, which would make its releases seem absent."""

    def get(self, url: Any, **options: Any) -> Any:
        where = hide_secrets(str(url), os.environ)
        try:
            response = super().get(url, **options)
        except Exception as error:  # httpx's, whose package differs between unearth's releases
            raise UsageError(
                f"cannot reach the package index at {where}: {error or type(error).__name__}. "
                "Check the network, and pip's or uv's index settings."
            ) from None
        if response.status_code == 401 or response.status_code >= 429:
            raise UsageError(
                f"the package index at {where} answers {response.status_code}. "
                "Check your credentials for it, or try again."
            )
        return response


def _find(package: str, python: str, indexes: Indexes) -> dict[Version, bool]:
    """Give each release that has a usable wheel, and whether all such wheels are yanked."""
    logging.getLogger("unearth").setLevel(logging.CRITICAL)
    places = [] if indexes.no_index else [*indexes.extra, indexes.default or _PUBLIC_INDEX]
    urls = [each if "://" in each else Path(each).absolute().as_uri() for each in places]
    trust = ssl.create_default_context()
    for bundle in indexes.certificates:
        trust.load_verify_locations(bundle)
    with _Client(verify=trust, trusted_hosts=indexes.trusted_hosts, timeout=30) as client:
        client.auth = MultiDomainBasicAuth(prompting=False, index_urls=urls)
        finder = PackageFinder(
            client,  # type: ignore[arg-type]
            index_urls=urls,
            find_links=indexes.find_links,
            target_python=TargetPython(tuple(map(int, python.split(".")[:2]))),
            only_binary=[":all:"],
        )
        # With no source at all, unearth would ask the public index.
        wheels = list(finder.find_all_packages(package, True)) if urls or indexes.find_links else []
    found: dict[Version, bool] = {}
    for wheel in wheels:
        version = parse_version(wheel.version or "")
        if version:
            found[version] = found.get(version, True) and wheel.link.is_yanked
    if not found:
        raise UsageError(
            f"the index has no package {package} with a wheel for this machine and Python "
            f"{python}. Check its name, and pip's or uv's index settings."
        )
    return found
