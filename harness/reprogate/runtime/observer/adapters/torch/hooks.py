"""The places in torch through which the adapter sees a training step.

Nothing here draws a random number, or keeps a model or a tensor alive.
"""

from __future__ import annotations

import sys
from typing import Any

from reprogate.api.observation import Recorder
from reprogate.runtime.observer.adapters.torch.calls import ModelCalls
from reprogate.runtime.observer.adapters.torch.gradients import Gradients
from reprogate.runtime.observer.adapters.torch.inputs import InputChecks
from reprogate.runtime.observer.adapters.torch.wrapping import (
    pause_when_traced,
    unseen,
    wrap_functional,
)

_LOSSES = ("cross_entropy", "nll_loss", "binary_cross_entropy_with_logits")
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")


def attach(torch: Any, recorder: Recorder) -> None:
    pause_when_traced(recorder)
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
        wrap_functional(recorder, name, inputs.loss)
    for name in _DROPOUTS:
        wrap_functional(recorder, name, calls.dropout)
