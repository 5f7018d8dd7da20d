"""The events that the built-in adapters record, and the base class for a plugin's own.

An event holds measurements, digests and names from the code. It never holds the text of a row.
Objects are known by numbers, which mean something only within one process.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple


class StackFrame(NamedTuple):
    file: str
    line: int
    function: str
    source: str | None = None  # only for a notebook's cell, which has no file


Stack = tuple[StackFrame, ...]  # innermost last


class Event:
    """Something that an adapter saw. A subclass is a dataclass whose fields are JSON values.

    The three attributes are filled in when it is read back.
    """

    process: int
    rank: int | None
    stack: Stack


@dataclass
class AdapterStopped(Event):
    """An adapter met an error of its own, and saw nothing of this process after it."""

    adapter: str
    reason: str


# Python


@dataclass
class Started(Event):
    python: str


@dataclass
class Opened(Event):
    """A file with a data file's suffix was opened for reading."""

    file: str


@dataclass
class Imported(Event):
    """The files of the modules below the working folder, at exit."""

    files: list[str]


@dataclass
class Crashed(Event):
    """An uncaught exception ended the process."""

    chain: list[tuple[str, list[StackFrame]]]  # each error with its frames, the last one last
    homes: dict[str, str]  # the file that defines each module, class or function that they name
    model: dict[str, Any]  # the class and the head of the torch model that was being called


# Models and losses


@dataclass
class ModelCall(Event):
    """A module was called from outside any other, or dropout was, with ``model`` empty.

    Its stack is that of the call, or of the dropout if that ran in spite of ``eval()``.
    """

    model: str
    number: int
    training: bool
    with_gradients: bool
    dropout: str  # the first function or layer that dropped anything
    rate: float | None
    inputs: int | None  # a digest, where dropout was active and this may be a prediction
    pretrained_in_eval: str  # a model in it that trains, and is still as from_pretrained left it


@dataclass
class Loss(Event):
    """One of the first calls of a loss function in training."""

    function: str
    source: str  # the autograd node that made its scores, such as SoftmaxBackward0
    highest: float  # of its scores
    sums_to_one: bool  # each row of them does


@dataclass
class LabelsOutOfRange(Event):
    """A loss is about to get a label that it has no score for. The counts are of the whole run."""

    lowest: int
    highest: int
    distinct: int
    rows: int
    outputs: int
    in_training: bool


@dataclass
class IdOutOfRange(Event):
    """An embedding is about to be asked for a row that it lacks."""

    embedding: str
    index: int
    limit: int
    counts_up: bool  # its ids do, along a row


@dataclass
class PaddingTrial(Event):
    """A batch was run again with other padding, in a copy of the process."""

    training: bool
    failure: str = ""  # why the trial shows nothing
    tokens: int = 0  # of the row that was compared
    widths: tuple[int, int] = (0, 0)
    change: float = 0.0  # the largest, of its outputs
    rounding: float = 0.0  # how far rounding could move them


# Gradients and steps


@dataclass
class Backward(Event):
    loss: float | None  # if it starts from one number
    is_half: bool
    fills_gradients: bool  # false for autograd.grad, which returns them
    batch: int | None = None  # a digest of its token ids, in the first passes
    found_cleared: bool = False  # no gradient was there as it began, in the first passes


@dataclass
class OptimizerBuilt(Event):
    optimizer: int


@dataclass
class LayerBuilt(Event):
    """A module was given a parameter after training had begun."""

    parameter: int


@dataclass
class Lookup(Event):
    """An embedding that no gradient has reached yet was used with gradients on."""

    parameter: int


@dataclass
class GradientReached(Event):
    """The next backward pass is the first to reach this tensor."""

    parameter: int
    name: str  # empty if no model lists it
    shape: list[int]
    is_parameter: bool  # and not an input whose gradient is wanted
    optimizer: int | None


@dataclass
class Unstepped(Event):
    """The tensors that get gradients, and that no optimizer has stepped so far."""

    parameters: list[int]
    changed: list[int]  # since the last such event


@dataclass
class Step(Event):
    """Weights were updated: by an optimizer or, where that is ``None``, by hand."""

    optimizer: int | None = None
    rate: float | None = None
    trainable: int = 0  # of the optimizer's tensors
    had_gradients: bool = False  # in this step of the optimizer, or an earlier one
    reuses_gradient: bool = False  # one that the step before had used
    assigns_gradient: bool = False  # the program replaced one that the backward pass had left
    first_stepped: tuple[int, ...] = ()
    without_gradient: tuple[int, ...] = ()  # of the embeddings of `Lookup`


@dataclass
class DeviceUsed(Event):
    """Parameters were trained on a device."""

    device: str
    visible: str | None  # the process's CUDA_VISIBLE_DEVICES
