"""The places in torch through which the adapter sees a program.

Only functions written in Python are wrapped. A native one, such as scaled_dot_product_attention, is
known to pickle and to tensor subclasses by its identity. Nothing here draws a random number, or
keeps a model or a tensor alive.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from reprogate.api.observation import Recorder
from reprogate.runtime.observer.adapters.torch.calls import ModelCalls
from reprogate.runtime.observer.adapters.torch.gradients import Gradients
from reprogate.runtime.observer.adapters.torch.inputs import InputChecks

_LOSSES = ("cross_entropy", "nll_loss", "binary_cross_entropy_with_logits")
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")


def attach(torch: Any, recorder: Recorder) -> None:
    if not hasattr(getattr(torch, "compiler", None), "is_compiling"):
        raise NotImplementedError(f"it needs torch 2.3 or later, and this is {torch.__version__}")

    def is_being_traced() -> bool:
        """Values cannot be read under a compiler, vmap or fake tensors, or in a CUDA graph."""
        return bool(
            torch.compiler.is_compiling()
            or torch._C._is_tracing()
            or torch._C._len_torch_dispatch_stack()
            or torch._C._are_functorch_transforms_active()
            or (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
        )

    def unseen(callback: Callable[..., Any]) -> Callable[..., Any]:
        """Keep a callback's work from the program's tensor subclasses and function modes."""

        def call(*args: Any, **kwargs: Any) -> Any:
            with torch._C.DisableTorchFunction():
                after = callback(*args, **kwargs)
            return after and unseen(after)

        return call

    recorder.pause_while(is_being_traced)
    gradients, inputs = Gradients(torch, recorder), InputChecks(recorder)
    calls = ModelCalls(torch, recorder, gradients, inputs)

    optimizers, modules = sys.modules["torch.optim.optimizer"], torch.nn.modules.module
    for register, callback in (
        (optimizers.register_optimizer_step_pre_hook, gradients.before_step),
        (optimizers.register_optimizer_step_post_hook, gradients.after_step),
        (modules.register_module_parameter_registration_hook, gradients.registered),
    ):
        register(recorder.guard(unseen(callback)))
    recorder.wrap(torch.optim.Optimizer, "add_param_group", gradients.built)
    recorder.wrap(torch.autograd, "backward", unseen(gradients.backward))
    recorder.wrap(torch.autograd, "grad", unseen(gradients.grad))
    # torch's global hooks on modules are not told of keyword arguments, and change its code paths.
    recorder.wrap(torch.nn.Module, "__call__", unseen(calls.enter))
    recorder.wrap(torch.nn.Module, "train", calls.switched)
    for name in _LOSSES:
        _wrap_functional(recorder, torch.nn.functional, name, unseen(inputs.loss))
    for name in _DROPOUTS:
        _wrap_functional(recorder, torch.nn.functional, name, unseen(calls.dropout))


def _wrap_functional(
    recorder: Recorder, functional: Any, name: str, before: Callable[[str, dict[str, Any]], None]
) -> None:
    """Have ``before`` called with a function's name, and all of its arguments by name."""
    defaults = _defaults(inspect.unwrap(getattr(functional, name)))

    def by_name(*args: Any, **kwargs: Any) -> None:
        before(name, {**defaults, **dict(zip(defaults, args)), **kwargs})

    wrapper = recorder.wrap(functional, name, by_name)
    wrapper.__prepare_scriptable__ = lambda: wrapper.__wrapped__  # what TorchScript compiles


@functools.cache
def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(function).parameters.items()}
