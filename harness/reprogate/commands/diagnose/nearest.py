"""Finding the nearest release on which a command passes, in few runs."""

from collections.abc import Callable

from reprogate.commands.diagnose.report import Result


def nearest_passing(result_of: Callable[[int], Result | None]) -> int | None:
    """Search candidates 0, 1, 2 and on, nearest first. Past the last, ``result_of`` is ``None``.

    It goes out in doubling strides, and looks closely where the present failure ends. Far enough
    out a release is too old in other ways, so those that pass may lie between two that fail.
    """
    last, last_fails_alike, index = -1, True, 0
    while True:
        result = result_of(index)
        if result == "passes" or (last_fails_alike and result != "same-failure"):
            found = _narrow(last, index, result == "passes", result_of)
            if found is not None or result is None:
                return found
        if result is None:
            return None
        last, last_fails_alike, index = index, result == "same-failure", 2 * index + 1


def _narrow(
    near: int, far: int, far_passes: bool, result_of: Callable[[int], Result | None]
) -> int | None:
    best = far if far_passes else None
    while far - near > 1:
        middle = (near + far) // 2
        result = result_of(middle)
        if result == "passes":
            best = far = middle
        elif result == "same-failure" or best is not None:
            near = middle
        else:
            far = middle
    return best
