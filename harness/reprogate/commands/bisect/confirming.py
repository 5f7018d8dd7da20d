"""Rerunning both sides of a boundary. A command that fails by chance has one anywhere."""

from reprogate.commands.bisect.judging import Ends, Prober
from reprogate.commands.unsteady import Unsteady as Unsteady
from reprogate.envs.layers import Change
from reprogate.text import one_line


def confirm(
    prober: Prober, ends: Ends, good: tuple[Change, str], bad: tuple[Change, str], what: str
) -> None:
    """Raise ``Unsteady`` unless each side, a change and its release, behaves as it did."""
    for expected, (change, version) in (("bad", bad), ("good", good)):
        for side, detail in map(ends.judge, prober.rerun(change, version, list(ends.watched))):
            if side != expected:
                now = "passed" if side == "good" else f"failed ({one_line(detail)})"
                raise Unsteady(
                    f"no package is named, because the result is not steady: {what} "
                    f"{version or 'as in one lock file'} was {expected}, and then {now} with "
                    "nothing changed. Seed the command, or use one that always fails on --bad."
                )
