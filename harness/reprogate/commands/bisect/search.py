"""Binary search among releases, some of which cannot be judged."""

from collections.abc import Callable
from typing import Literal

Side = Literal["good", "bad", "unusable"]


def find_boundary(count: int, side_of: Callable[[int], Side]) -> tuple[int, int]:
    """Give the last good index and the first bad one, where 0 is good and ``count - 1`` bad.

    Whatever lies between the two was tried, and is unusable. No index is tried twice.
    """
    good, bad = 0, count - 1
    untried = list(range(1, bad))
    while untried:
        index = untried[len(untried) // 2]
        untried.remove(index)
        side = side_of(index)
        good, bad = (index if side == "good" else good), (index if side == "bad" else bad)
        untried = [each for each in untried if good < each < bad]
    return good, bad
