"""Rerunning both sides of a boundary. A command that fails by chance has one anywhere."""

import contextlib
import itertools

from reprogate.commands.bisect.judging import Ends, Prober
from reprogate.commands.unsteady import Unsteady as Unsteady
from reprogate.envs.layers import Change
from reprogate.text import one_line

# Whatever its rate of failure, such a command repeats both sides at most once in 64 times.
_RERUNS = 3


def confirm(
    prober: Prober, ends: Ends, good: tuple[Change, str], bad: tuple[Change, str], what: str
) -> None:
    """Raise ``Unsteady`` unless each side, a change and its release, behaves as it did."""
    for expected, (change, version) in (("bad", bad), ("good", good)):
        with contextlib.closing(prober.repeat(change, version, list(ends.watched))) as probes:
            for side, detail in map(ends.judge, itertools.islice(probes, _RERUNS)):
                if side != expected:
                    now = "passed" if side == "good" else f"failed ({one_line(detail)})"
                    raise Unsteady(
                        f"no package is named, because the result is not steady: {what} "
                        f"{version or 'as in one lock file'} was {expected}, and then {now} with "
                        "nothing changed. Seed the command, or give one that always fails on --bad."
                    )
