"""The releases of a package that uv would install from the user's indexes."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from reprogate.api.checks import Survey
from reprogate.envs.cache import temporary_venv
from reprogate.envs.indexes import Indexes
from reprogate.envs.installer import Installer
from reprogate.errors import Unavailable, Unreachable, UsageError

_NEIGHBOURS = 3


def releases_between(
    package: str,
    good: Version,
    bad: Version,
    pinned: Survey,
    root: Path,
    indexes: Indexes,
    with_ends: bool = True,
) -> list[Version]:
    """List the releases from ``good`` to ``bad``. Only those two may be yanked or pre-releases."""

    def find(uv: Installer) -> list[Version]:
        uv.create(str(pinned.python))
        ends, python = {"--good": good, "--bad": bad}, pinned.packages["python"]
        if with_ends:
            ends = {flag: _find_end(uv, package, flag, end, python) for flag, end in ends.items()}
        low, high = sorted(ends.values())
        inside = list(itertools.takewhile(lambda each: each < high, _walk(uv, package, ">", low)))
        return [low, *inside, high] if with_ends else inside

    try:
        with temporary_venv(f"the releases of {package}", root, indexes, find) as found:
            return sorted(found, reverse=good > bad)
    except Unreachable as error:
        raise UsageError(f"cannot reach the package index: {error}") from None


def nearest_release(
    uv: Installer, package: str, bound: str, lowest: bool = False, wheel: bool = True
) -> Version | None:
    """Return the highest or the lowest usual release within a bound such as ``<2``, if any."""
    order = ["--resolution", "lowest-direct" if lowest else "highest", "--prerelease", "disallow"]
    try:
        return _resolve(uv, package, bound, *order, wheel=wheel)
    except Unavailable as error:
        if "No solution found" in str(error):
            return None
        raise  # to go on would leave releases out, and so misplace a boundary


def parse_version(text: str) -> Version | None:
    """Read a release's number, dropping a local label such as ``+cpu``, which names a build."""
    try:
        return Version(Version(text).public)
    except InvalidVersion:
        return None


def _find_end(uv: Installer, package: str, flag: str, end: Version, python: str) -> Version:
    """Return the ``--good`` or ``--bad`` version as the index writes it; raise if it is absent."""
    try:
        found = _resolve(uv, package, f"=={end}")
        return found if found == end else end  # a uv override: the probe will report it
    except Unavailable as error:
        sides = (itertools.islice(_walk(uv, package, side, end), _NEIGHBOURS) for side in "<>")
        near = ", ".join(map(str, sorted(itertools.chain(*sides))))
        wheel = f"with a wheel for this machine and Python {python}"
        if near:
            raise UsageError(
                f"{flag}: the index has no release {end} of {package} {wheel}. "
                f"The nearest are: {near}."
            ) from None
        raise UsageError(
            f"the index has no package {package} {wheel}. Check its name, and pip's or uv's "
            f"index settings. uv says: {error}"
        ) from None


def _walk(uv: Installer, package: str, side: str, start: Version) -> Iterator[Version]:
    """Yield the releases above or below ``start``, nearest first. uv names one in each call."""
    seen = [start]
    while True:
        # "Above 1.0" would pass over 1.0.post1, so the bound is inclusive and the last is left out.
        bound = f"{side}={seen[-1]},!={seen[-1]}"
        found = nearest_release(uv, package, bound, lowest=side == ">")
        if found is None or found in seen:  # seen if the user's override pins it
            return
        seen.append(found)
        yield found


def _resolve(uv: Installer, package: str, bound: str, *flags: str, wheel: bool = True) -> Version:
    """Return the release that uv would install within a bound, whatever its dependencies."""
    binary = [f"--only-binary={package}"] if wheel else []
    file = uv.write("requirement.txt", [package + bound])
    pin = uv.compile(file, "--no-deps", *binary, *flags)[0]
    return Version(Version(pin.partition("==")[2].split()[0]).public)
