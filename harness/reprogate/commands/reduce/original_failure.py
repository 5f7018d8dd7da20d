"""The failure that every smaller file must still give."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reprogate.api.stops import Stopped
from reprogate.causes.sameness import Failure, same_failure, without_counts
from reprogate.causes.signature import signature
from reprogate.runtime.launch import Recording

Hide = Callable[[str], str]


def describe_stop(stop: Stopped, hide: Hide) -> str:
    """Describe a failure without its data, and without the counts that change as a file shrinks."""
    return without_counts(_failure(stop, hide).signature)


@dataclass(frozen=True)
class OriginalFailure:
    """How the command failed on the whole file, or whatever ``match`` finds in its output."""

    first: Recording
    hide: Hide
    match: re.Pattern[str] | None

    def __str__(self) -> str:
        if self.match is not None:
            return f"output that matches {self.match.pattern}"
        assert self.first.stop is not None
        return describe_stop(self.first.stop, self.hide)

    def recurs_in(self, ending: Recording, also_hide: Sequence[Hide] = ()) -> bool:
        """Say whether a run failed in this way.

        ``also_hide`` holds other ways to take a scrubbed file's values out of its error.
        """
        original, stop = self.first.stop, ending.stop
        if self.match is not None:
            return (stop is None) == (original is None) and bool(self.match.search(ending.output))
        if stop is None or original is None:
            return False
        # Also compare unredacted: the error's own wording may occur in only one of the files.
        readings = [(self.hide, self.hide), (str, str), *((self.hide, h) for h in also_hide)]
        return any(
            same_failure(_failure(original, then), _failure(stop, now), ignore_counts=True)
            for then, now in readings
        )


def _failure(stop: Stopped, hide: Hide) -> Failure:
    return Failure(signature(stop.kind, hide(stop.summary)))
