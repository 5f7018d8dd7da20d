"""Finding a small subset that still fails, in few tests.

Items come in order of suspicion. The search bisects for the shortest prefix that fails: its last
item is needed, and everything after it is not. It keeps that item, and searches the shorter prefix
again. That costs about log2(n) tests for each item that is needed.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Shrinker(Generic[Item]):
    """Shrinks a failing set. ``best`` is always known to fail, so it may be stopped at any time.

    ``fails`` tests up to ``jobs`` sets at once, and should cache. The whole set must fail.
    """

    def __init__(
        self,
        items: Sequence[Item],
        fails: Callable[[list[frozenset[Item]]], list[bool]],
        jobs: int = 1,
    ) -> None:
        self.best = frozenset(items)
        self._items = list(items)
        self._fails = fails
        self._jobs = jobs
        self._one_passed = False

    def shrink(self, hunches: Sequence[int] = ()) -> frozenset[Item]:
        """Shrink until no single item can go. ``hunches`` are prefix lengths to try first."""
        kept: list[Item] = []
        rest, hunches = self._items, sorted(hunches)
        while length := self._shortest_prefix(kept, rest, hunches):
            kept.append(rest[length - 1])
            # Usually one item is enough. But if the very last remaining item was needed,
            # the failure probably needs a minimum count, so the one before it is needed too.
            hunches = [length - 2, 0] if length == len(rest) and len(kept) > 1 else [0]
            rest = rest[: length - 1]
        self._drop_unneeded()
        return self.best

    def _shortest_prefix(self, kept: list[Item], rest: list[Item], hunches: Sequence[int]) -> int:
        # Invariant: with ``kept``, the prefix of length ``high`` fails, and ``low`` does not.
        low, high = -1, len(rest)
        while high - low > 1:
            step = (high - low) / (self._jobs + 1)
            evenly = [low + max(1, int(step * share)) for share in range(1, self._jobs + 1)]
            lengths = sorted([n for n in dict.fromkeys(hunches) if low < n < high][: self._jobs])
            lengths = lengths or sorted({n for n in evenly if n < high})
            failed = self._test([frozenset([*kept, *rest[:length]]) for length in lengths])
            high = min([high, *(n for n, bad in zip(lengths, failed, strict=True) if bad)])
            low = max([low, *(length for length in lengths if length < high)])
        return high

    def _drop_unneeded(self) -> None:
        """Try dropping each item, as bisection errs where more items can make a failure go away."""
        while True:
            before = self.best
            order = [item for item in self._items if item in before]
            for start in range(0, len(order), self._jobs):
                fewer = [self.best - {item} for item in order[start : start + self._jobs]]
                # Once some set has passed, the failure is known to depend on the items.
                self._test([each for each in fewer if each or not self._one_passed])
            if self.best == before:
                return

    def _test(self, candidates: list[frozenset[Item]]) -> list[bool]:
        failed = self._fails(candidates)
        self._one_passed = self._one_passed or not all(failed)
        failing = [each for each, bad in zip(candidates, failed, strict=True) if bad]
        self.best = min([self.best, *failing], key=len)
        return failed
