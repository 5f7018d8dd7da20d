"""Faults of the training loop: gradients that outlive their step, and parameters that stand still.

A gradient that several backward passes add to is accumulation, and no fault. The fault is a
gradient that a step has used and that is still there when the next backward pass begins.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .findings import Finding, Stack, current_stack
from .tensors import checksum, is_cleared

EVERY_PASS_UNTIL = 32
_THEN_EVERY = 16
_ENOUGH = 4  # passes or steps; fewer may be a dry run
_VANISHED = 1e-6  # a rate below this share of its peak counts as zero
_NAMES_SHOWN = 3
_NOT_UPDATED = "parameters-not-updated"


def is_examined(number: int) -> bool:
    """Say whether a pass or a step gets the costlier checks."""
    return number <= EVERY_PASS_UNTIL or number % _THEN_EVERY == 0


@dataclass(eq=False)
class _Optimizer:
    built: Stack
    stepped: Stack = ()
    steps: int = 0
    depth: int = 0  # a subclass's step may call its parent's, and both are hooked
    had_gradients: bool = False
    is_fed: bool = False  # a backward pass has reached one of its parameters
    peak_rate: float = 0.0
    idle_steps: int = 0  # those at a rate of zero
    last_step: tuple[int, float] | None = None  # the passes until then, and a gradient's checksum


@dataclass(eq=False)
class _Parameter:
    tensor: weakref.ref[Any]
    name: str
    first_value: float
    value: float
    stack: Stack  # of the first backward pass that reached it
    looks: int = 0
    stepped: bool = False
    owner: _Optimizer | None = None


@dataclass
class _Used:
    """A gradient that a step has used."""

    parameter: weakref.ref[Any]
    version: int | None  # None once a backward pass has added to it


class Updates:
    def __init__(self) -> None:
        self.passes = 0
        self.steps = 0
        self._optimizers: list[_Optimizer] = []
        self._live: weakref.WeakKeyDictionary[Any, _Optimizer] = weakref.WeakKeyDictionary()
        self._parameters: list[_Parameter] = []
        self._by_id: dict[int, _Parameter] = {}
        self._used: dict[int, _Used] = {}
        self._reuses: list[Stack] = []
        self._cut_off: dict[int, tuple[weakref.ref[Any], Stack]] = {}
        self._cut_off_for: tuple[int, Stack] = (0, ())

    def built(self, optimizer: Any) -> _Optimizer:
        if optimizer not in self._live:
            self._live[optimizer] = _Optimizer(current_stack())
            self._optimizers.append(self._live[optimizer])
        return self._live[optimizer]

    def embedded(self, weight: Any) -> None:
        """Note an embedding that is looked up with gradients on, so that one should reach it."""
        if weight.requires_grad and weight.is_leaf and self._known(weight) is None:
            self._cut_off.setdefault(id(weight), (weakref.ref(weight), current_stack()))

    def before_backward(self, roots: Sequence[Any], models: Iterable[Any]) -> None:
        """Note a backward pass from ``roots``. ``models`` give the parameters their names."""
        self.passes += 1
        if is_examined(self.passes):
            self._discover(roots, models)
            self._look_at_unstepped()
        for key, used in list(self._used.items()):
            gradient = getattr(used.parameter(), "grad", None)
            rewritten = gradient is not None and used.version not in (None, gradient._version)
            if rewritten or is_cleared(gradient):
                del self._used[key]
            used.version = None

    def parameters(self) -> Iterator[Any]:
        """Yield the tensors that backward passes have reached."""
        tensors = (known.tensor() for known in self._parameters)
        return (each for each in tensors if each is not None)

    def before_step(self, optimizer: Any) -> None:
        state = self.built(optimizer)
        state.depth += 1
        state.had_gradients = state.had_gradients or _has_gradients(optimizer)

    def after_step(self, optimizer: Any) -> None:
        """Look at the gradients now, since a closure, as in Lightning, makes them in the step."""
        state = self.built(optimizer)
        state.depth -= 1
        if state.depth > 0:
            return
        self.steps += 1
        state.steps += 1
        state.stepped = state.stepped or current_stack()
        state.had_gradients = state.had_gradients or _has_gradients(optimizer)
        _note_rate(state, optimizer)
        held = list(_held_by(optimizer))
        with_gradient = [each for each in held if each.grad is not None]
        if is_examined(state.steps):
            self._note_stepped(state, held, with_gradient)
        else:
            with_gradient = with_gradient[:1] + with_gradient[1:][-1:]
        self._use(with_gradient)

    def findings(self) -> Iterator[Finding]:
        if len(self._reuses) > 1:  # once is a seam between two loops that clear at different times
            evidence = f"{len(self._reuses)} steps used gradients that the step before had used"
            yield Finding("gradients-not-cleared", evidence, self._reuses[0])
        yield from self._idle_optimizers()
        yield from self._still_parameters()
        steps, stack = self._cut_off_for
        if steps >= _ENOUGH:
            evidence = "the embedding is in the optimizer, but no gradient of the loss reaches it"
            yield Finding(_NOT_UPDATED, evidence, stack)

    def _known(self, tensor: Any) -> _Parameter | None:
        known = self._by_id.get(id(tensor))
        return known if known and known.tensor() is tensor else None

    def _discover(self, roots: Sequence[Any], models: Iterable[Any]) -> None:
        new = [leaf for leaf in _leaves(roots) if self._known(leaf) is None]
        if not new:
            return
        names = {id(each): name for model in models for name, each in model.named_parameters()}
        owners = {id(p): state for each, state in self._live.items() for p in _held_by(each)}
        stack = current_stack()
        for leaf in new:
            value, name = checksum(leaf), names.get(id(leaf)) or _unregistered(leaf)
            owner = owners.get(id(leaf))
            known = _Parameter(weakref.ref(leaf), name, value, value, stack, owner=owner)
            self._by_id[id(leaf)] = known
            self._parameters.append(known)
            if self._cut_off.pop(id(leaf), None):
                self._cut_off_for = (0, ())
            if owner is not None:
                owner.is_fed = True

    def _look_at_unstepped(self) -> None:
        """Follow the values of parameters that no optimizer has stepped: a loop may, by hand."""
        by_hand = []
        for known in self._parameters:
            tensor = None if known.stepped else known.tensor()
            if tensor is not None:
                known.looks += 1
                before, known.value = known.value, checksum(tensor)
                if known.value != before and known.owner is None:
                    by_hand.append(tensor)
        if by_hand and self.passes <= EVERY_PASS_UNTIL:
            self.steps += 1
            self._use([each for each in by_hand if each.grad is not None], still_there=False)

    def _note_stepped(self, state: _Optimizer, held: list[Any], with_gradient: list[Any]) -> None:
        for known in filter(None, map(self._known, held)):
            known.stepped = True
        for each in held:
            weight, stack = self._cut_off.get(id(each), (None, ()))
            is_left_out = each.requires_grad and each.grad is None and state.had_gradients
            if is_left_out and weight and weight() is each:
                self._cut_off_for = (self._cut_off_for[0] + 1, stack)
        this_step = (self.passes, checksum(with_gradient[-1].grad)) if with_gradient else None
        if this_step and this_step[1] and this_step == state.last_step:  # no backward in between
            self._reuses.append(current_stack())
        state.last_step = this_step

    def _use(self, parameters: list[Any], still_there: bool = True) -> None:
        """Mark gradients as used by a step, and note whether an earlier step had used them."""
        for each in parameters:
            used = self._used.get(id(each))
            kept = used and used.version is None and used.parameter() is each
            if kept and not (still_there and is_cleared(each.grad)):
                self._reuses.append(self._reuses[0] if self._reuses else current_stack())
                break
        for each in parameters:
            self._used[id(each)] = _Used(weakref.ref(each), each.grad._version)

    def _idle_optimizers(self) -> Iterator[Finding]:
        for state in (each for each in self._optimizers if each.steps >= _ENOUGH):
            if not state.had_gradients and (state.is_fed or not self.passes):
                why = "cleared after the backward pass" if self.passes else "never computed"
                evidence = f"none of {state.steps} steps had gradients, which were {why}"
                yield Finding(_NOT_UPDATED, evidence, state.stepped)
            elif state.had_gradients and state.idle_steps > state.steps / 2:
                evidence = (
                    f"the learning rate was zero in {state.idle_steps} of {state.steps} steps"
                )
                yield Finding(_NOT_UPDATED, evidence, state.stepped)

    def _still_parameters(self) -> Iterator[Finding]:
        unstepped = [
            each for each in self._parameters if not each.stepped and each.looks >= _ENOUGH
        ]
        # In a hand-written loop, a parameter with a tiny gradient may rightly stay as it is.
        if any(each.value != each.first_value for each in unstepped):
            return
        # A tensor that is no parameter may be an input whose gradient is wanted.
        still = [each for each in unstepped if each.name or not self.steps]
        if not still:
            return
        owner = next(filter(None, (each.owner for each in still)), None)
        if not self.steps:
            evidence = f"{self.passes} backward passes, and no step"
            yield Finding(_NOT_UPDATED, evidence, still[0].stack)
        elif owner is not None:
            evidence = f"the optimizer of {_listed(still)} never takes a step"
            yield Finding(_NOT_UPDATED, evidence, owner.built)
        else:
            evidence = f"no optimizer holds {_listed(still)}, though gradients reach them"
            stack = self._optimizers[-1].built if self._optimizers else still[0].stack
            yield Finding(_NOT_UPDATED, evidence, stack)


def _held_by(optimizer: Any) -> Iterator[Any]:
    return (each for group in getattr(optimizer, "param_groups", ()) for each in group["params"])


def _has_gradients(optimizer: Any) -> bool:
    return not all(is_cleared(each.grad) for each in _held_by(optimizer))


def _note_rate(state: _Optimizer, optimizer: Any) -> None:
    rates = [group.get("lr") for group in optimizer.param_groups]
    if None not in rates:  # Adafactor works out its own
        rate = max(map(float, rates))
        state.peak_rate = max(state.peak_rate, rate)
        state.idle_steps += rate <= state.peak_rate * _VANISHED


def _leaves(roots: Sequence[Any]) -> Iterator[Any]:
    """Yield the tensors in which a backward pass from ``roots`` will leave gradients."""
    waiting = [root.grad_fn for root in roots]
    seen = {None}
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            waiting += [following for following, _ in node.next_functions]
            if node.name().endswith("AccumulateGrad"):
                yield node.variable


def _unregistered(leaf: Any) -> str:
    """Name a parameter that no model lists, as that of a layer in a plain list."""
    is_parameter = type(leaf).__name__ == "Parameter"
    return f"an unregistered parameter of shape {list(leaf.shape)}" if is_parameter else ""


def _listed(parameters: Sequence[_Parameter]) -> str:
    names = sorted(each.name for each in parameters)
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
