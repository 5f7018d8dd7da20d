"""The places in torch through which the observer sees a program.

Each wrapper passes its arguments and its result on untouched, and draws no random number. An error
of the observer's own ends the watching, and never the program.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from .losses import LOSS_FUNCTIONS
from .watch import Watch

_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")

_Function = Callable[..., Any]
_watch: Watch | None = None
_torch: Any = None


def start(torch: Any, folder: str) -> None:
    """Begin a new watch. The hooks go in once, and pass everything through when there is none."""
    global _torch, _watch
    _watch = Watch(torch, folder)
    if _torch is None:
        _torch = torch
        try:
            _install(torch)
        except (AttributeError, KeyError):
            _watch.problem = f"it needs torch 2.3 or later, and this is {torch.__version__}"
            _save(_watch)
            _watch = None
        os.register_at_fork(after_in_child=_start_again)


def finish() -> None:
    global _watch
    watch, _watch = _watch, None
    if watch is not None and (watch.updates.passes or watch.updates.steps):
        _save(watch, last=True)


def _start_again() -> None:
    """A forked child reports for itself, and must not repeat what its parent saw."""
    if _watch is not None:
        start(_torch, _watch.folder)


def _save(watch: Watch, last: bool = False) -> None:
    with contextlib.suppress(OSError):  # a process may outlive the folder
        watch.save(last)


def _tell(event: _Function, *arguments: Any) -> Any:
    """Call ``event`` with the watch, unless a compiler or an exporter is tracing the program."""
    global _watch
    if _torch.compiler.is_compiling() or _watch is None or _torch.jit.is_tracing():
        return None
    try:
        return event(_watch, *arguments)
    except Exception as error:
        watch, _watch = _watch, None
        watch.problem = f"it met {type(error).__name__}: {error}"
        _save(watch)
        return None


def _install(torch: Any) -> None:
    torch.compiler.is_compiling()  # the newest thing needed, so fail here before any change
    optimizers, functional = sys.modules["torch.optim.optimizer"], torch.nn.functional
    optimizers.register_optimizer_step_pre_hook(
        lambda optimizer, *_: _tell(lambda watch: watch.updates.before_step(optimizer))
    )
    optimizers.register_optimizer_step_post_hook(
        lambda optimizer, *_: _tell(Watch.after_step, optimizer)
    )
    _hook_modules(torch.nn.Module)
    replaced = [
        _hook(torch.optim.Optimizer, "add_param_group", _built),
        _hook(torch.autograd, "backward", _backward),
        _hook(torch.autograd, "grad", _grad),
        _hook(functional, "scaled_dot_product_attention", _attention),
        *(_hook(functional, name, functools.partial(_loss, name)) for name in LOSS_FUNCTIONS),
        *(_hook(functional, name, _dropout(getattr(functional, name))) for name in _DROPOUTS),
    ]
    _replace_imported({id(wrapper.__wrapped__): wrapper for wrapper in replaced})


def _hook(owner: Any, name: str, event: _Function) -> Any:
    """Wrap a function, so that ``event`` gets the watch and the arguments of each call first."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        _tell(event, args, kwargs)
        return original(*args, **kwargs)

    # TorchScript must compile the original. It knows a native function by its identity.
    vars(wrapper)["__prepare_scriptable__"] = lambda: original
    if inspect.isbuiltin(original):
        _torch.jit._builtins._register_builtin(wrapper, f"aten::{name}")
    setattr(owner, name, wrapper)
    return wrapper


def _hook_modules(base: Any) -> None:
    """Wrap the call of every module. torch's global hooks are not told of keyword arguments."""
    original = base.__call__

    def call_module(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not _tell(Watch.enter_module, self, args, kwargs):
            return original(self, *args, **kwargs)
        try:
            return original(self, *args, **kwargs)
        finally:
            _tell(Watch.leave_model)

    base.__call__ = call_module


def _replace_imported(wrappers: dict[int, Any]) -> None:
    """Reach the functions that the user's modules have already imported by name."""
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is type(sys) else {}
        if "-packages" not in (names.get("__file__") or "-packages"):
            names.update({k: wrappers[id(v)] for k, v in names.items() if id(v) in wrappers})


def _argument(args: Any, kwargs: Any, index: int, name: str, default: Any = None) -> Any:
    return args[index] if index < len(args) else kwargs.get(name, default)


def _built(watch: Watch, args: Any, kwargs: Any) -> None:
    watch.updates.built(args[0])


def _backward(watch: Watch, args: Any, kwargs: Any) -> None:
    watch.before_backward(_argument(args, kwargs, 0, "tensors"), fills_gradients=True)


def _grad(watch: Watch, args: Any, kwargs: Any) -> None:
    watch.before_backward(_argument(args, kwargs, 0, "outputs"), fills_gradients=False)


def _loss(name: str, watch: Watch, args: Any, kwargs: Any) -> None:
    scores = _argument(args, kwargs, 0, "input")
    watch.losses.computed(name, scores)
    if watch.ranges and not name.startswith("binary"):
        ignored = _argument(args, kwargs, 4, "ignore_index", -100)
        watch.ranges.loss_gets(scores, _argument(args, kwargs, 1, "target"), ignored)


def _attention(watch: Watch, args: Any, kwargs: Any) -> None:
    rate = _argument(args, kwargs, 4, "dropout_p", 0.0)
    watch.dropped("scaled_dot_product_attention", rate, _argument(args, kwargs, 0, "query"))


def _dropout(function: _Function) -> _Function:
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}

    def event(watch: Watch, args: Any, kwargs: Any) -> None:
        active = _argument(args, kwargs, 2, "training", defaults["training"])
        rate = _argument(args, kwargs, 1, "p", defaults["p"]) if active else 0
        watch.dropped(function.__name__, rate, _argument(args, kwargs, 0, "input"))

    return event
