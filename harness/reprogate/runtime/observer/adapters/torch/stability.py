"""A trial of whether a row's output depends on chance, or on the rest of its batch."""

from __future__ import annotations

import functools
import sys
from typing import Any

from reprogate.api.events import StabilityTrial
from reprogate.runtime.observer.adapters.torch.forking import ModelCopy, try_in_fork
from reprogate.runtime.observer.adapters.torch.tensors import map_tensors
from reprogate.system.throwaway import NoAnswer

_ROWS = 4  # a few are far cheaper than the batch


def try_stability(
    model: Any, arguments: tuple[Any, dict[str, Any]], rows: int, longest: int
) -> StabilityTrial:
    """Run a batch again in the mode that its model has. ``longest`` is that row's place."""
    try:
        trial = functools.partial(_trial, rows=rows, longest=longest)
        return StabilityTrial(**try_in_fork(model, arguments, trial))
    except NoAnswer as reason:
        return StabilityTrial(str(reason))


def _trial(model: ModelCopy, arguments: Any, rows: int, longest: int) -> dict[str, Any]:
    """The longest row stays first, so that packing by length works as it did."""
    if rows == 1:
        arguments, rows = map_tensors(_with_another_row, arguments), 2
    others = [at for at in range(rows) if at != longest]
    failure = ""
    for chosen in ([longest, *others[: _ROWS - 1]], [longest, *others]):
        try:
            once, again = (_output(model, arguments, rows, chosen) for _ in range(2))
            first = _output(model, arguments, rows, [longest] * len(chosen))
            last = _output(model, arguments, rows, [longest, *[chosen[-1]] * (len(chosen) - 1)])
        except Exception as error:  # the model is the user's, and may raise anything
            failure = f"the model raised {type(error).__name__}"
            continue
        layers = [type(each).__name__ for each in model.modules if each.training]
        return {
            "repeated": float((once - again).abs().max()),
            "beside_others": max(
                float((once - first)[0].abs().max()), float((once - last)[-1].abs().max())
            ),
            "rounding": 10 * model.tolerance * max(float(once.abs().max()), 1),
            "layer": next((n for n in layers if "Dropout" in n or "BatchNorm" in n), ""),
        }
    return {"failure": failure}


def _with_another_row(tensor: Any) -> Any:
    """Make a second row from the only one. A mask stays as it is."""
    if not tensor.dim() or len(tensor) != 1:
        return tensor
    other = tensor.flip(-1) if tensor.dim() > 1 and tensor.max() > 1 else tensor
    return sys.modules["torch"].cat([tensor, other])


def _output(model: ModelCopy, arguments: Any, rows: int, chosen: list[int]) -> Any:
    def cut(tensor: Any) -> Any:
        if tensor.dim() and len(tensor) == rows:
            return tensor[chosen]
        if tensor.dim() > 1 and tensor.shape[1] == rows:
            return tensor[:, chosen]
        if tensor.dim() == 1 and len(tensor) > rows and not tensor.is_floating_point():
            raise ValueError("its rows are joined end to end")
        return tensor

    output = model.output(map_tensors(cut, arguments))
    if len(output) != len(chosen):
        raise ValueError("the output has no entry for each row")
    return output.double()[:, 0] if output.dim() > 2 else output.double()
