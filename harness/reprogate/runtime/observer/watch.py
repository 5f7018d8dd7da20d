"""All that is seen of one process, and its report."""

from __future__ import annotations

import json
import linecache
import os
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import live
from .discarded import Discarded
from .dropout import Dropouts
from .findings import Finding, Stack, current_stack
from .losses import Losses
from .modes import Modes
from .padding import Batch, Padding
from .ranges import Ranges
from .tensors import is_tensor, tensors_in
from .updates import EVERY_PASS_UNTIL, Updates, is_examined

_DROPOUT = "dropout-in-evaluation"


@dataclass
class _Call:
    """A call of a model from outside any other."""

    model: Any
    arguments: tuple[Any, dict[str, Any]]
    with_gradients: bool
    stack: Stack = field(default_factory=current_stack)
    dropout: Finding | None = None
    batch: Batch | None = None


class _Thread(threading.local):
    call: _Call | None = None


class Watch:
    """Takes the events that the hooks see, and keeps a report of them in ``folder``.

    The report is written as the program runs, since a process may end without warning.
    """

    def __init__(self, torch: Any, folder: str) -> None:
        self.folder = folder
        self.problem: str | None = None  # why it stopped watching
        self.updates = Updates()
        self.losses = Losses()
        self.ranges = Ranges() if live.FOLDER in os.environ else None
        self._torch = torch
        self._devices: set[str] = set()  # of the parameters that were trained
        self._discarded = Discarded()
        self._modes = Modes()
        self._dropouts = Dropouts()
        self._padding = Padding()
        self._thread = _Thread()
        self._models: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._drops_inside = (torch.nn.MultiheadAttention, torch.nn.RNNBase)
        self._embeddings = (torch.nn.Embedding, torch.nn.EmbeddingBag)

    def enter_module(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Note the start of a module's call. Return whether it is outside any other."""
        call = self._thread.call
        outermost = call is None
        if call is None:
            call = self._thread.call = _Call(module, (args, kwargs), self._torch.is_grad_enabled())
            self._models[id(module)] = module
        if isinstance(module, self._embeddings):
            self._embedded(call, module, args)
        elif isinstance(module, self._drops_inside) and module.training:
            between_layers = getattr(module, "num_layers", None) != 1
            self.dropped(type(module).__name__, module.dropout * between_layers, None)
        return outermost

    def leave_model(self) -> None:
        call, self._thread.call = self._thread.call, None
        if call is not None:
            self._ended(call)

    def dropped(self, name: str, rate: float, tensor: object) -> None:
        """Note a dropout function that was called; ``rate`` is 0 if it was switched off."""
        call = self._thread.call or _Call(None, ((tensor,), {}), self._torch.is_grad_enabled())
        if rate and call.dropout is None:
            if getattr(call.model, "training", False):
                model = type(call.model).__name__
                evidence = f"{model} is in training mode, with dropout of {rate:g}"
                # The line to mend is the one that calls the model, and not one inside it.
                stack = call.stack
            else:
                stack = current_stack()
                place = (
                    "outside any model" if call.model is None else "though the model is in eval()"
                )
                evidence = f"{name} runs at a rate of {rate:g}, {place}"
            call.dropout = Finding(_DROPOUT, evidence, stack)
        if call.model is None:
            self._ended(call)

    def before_backward(self, outputs: object, fills_gradients: bool) -> None:
        roots = list(tensors_in(outputs))
        self.updates.before_backward(roots if fills_gradients else [], self._models.values())
        if fills_gradients and self.updates.passes <= EVERY_PASS_UNTIL:
            self._discarded.before_backward(self.updates.steps, self.updates.parameters())
        for root in roots:
            self.losses.differentiated(root, self.updates.passes)
        if is_examined(self.updates.passes):
            self._trained(self.updates.parameters())  # an optimizer may have copies on the CPU
            self.save()

    def after_step(self, optimizer: Any) -> None:
        self.updates.after_step(optimizer)
        self._modes.stepped()
        if is_examined(self.updates.steps):
            held = (each for group in optimizer.param_groups for each in group["params"])
            self._trained(each for each in held if each.grad is not None)
            self.save()

    def save(self, last: bool = False) -> None:
        """Write the report. Only the ``last`` has the experiments, which would disturb training."""
        passes, steps = self.updates.passes, self.updates.steps
        findings = [*self.losses.findings()]
        if self.problem is None:  # otherwise these saw only a part of the run
            findings += [*self.updates.findings(), *self._discarded.findings()]
            findings += [*self._dropouts.findings(passes), *self._modes.findings()]
            findings += self._padding.findings() if last and passes else ()
        report = {
            "passes": passes,
            "steps": steps,
            "problem": self.problem,
            "devices": sorted(self._devices),
            "visible": os.environ.get("CUDA_VISIBLE_DEVICES"),
            "findings": [_with_sources(finding) for finding in findings],
        }
        file = os.path.join(self.folder, f"{os.getpid()}.json")
        with open(f"{file}.new", "w", encoding="utf-8") as stream:
            stream.write(json.dumps(report))
        os.replace(f"{file}.new", file)

    def _trained(self, parameters: Iterable[Any]) -> None:
        self._devices.update(map(str, {each.device for each in parameters}))

    def _embedded(self, call: _Call, module: Any, args: tuple[Any, ...]) -> None:
        if self.ranges and args:
            self.ranges.embedding_gets(call.model, module, args[0])
        if self._torch.is_grad_enabled() and is_examined(self.updates.passes):
            self.updates.embedded(module.weight)
        if call.batch is None and args and is_tensor(args[0]) and args[0].dim() == 2:
            call.batch = Batch(call.model, call.arguments, args[0], module.padding_idx, call.stack)

    def _ended(self, call: _Call) -> None:
        if call.with_gradients and call.model is not None:
            self._modes.ran(call.stack, call.model, call.dropout is not None)
            if self.updates.passes < EVERY_PASS_UNTIL:
                self._discarded.fed(call.arguments)
        if call.batch is not None:
            self._padding.keep(call.batch, call.with_gradients and call.model.training)
        if call.dropout is None:
            news = self._dropouts.ran_without(call.model)
        else:
            seen = call.model, call.arguments, call.with_gradients, self.updates.passes
            news = self._dropouts.ran_with(call.dropout, *seen)
        if news:
            self.save()


def _with_sources(finding: Finding) -> dict[str, object]:
    """Give a finding as JSON. A notebook's cell has no file, so its line comes as text too."""
    frames = [
        (file, line, linecache.getline(file, line) if "ipykernel_" in file else None)
        for file, line, _ in finding.stack
    ]
    return {"fault": finding.fault, "evidence": finding.evidence, "frames": frames}
