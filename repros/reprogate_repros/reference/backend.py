"""What the backends share, and the one that trains in torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy
import torch
from numpy.typing import NDArray

from reprogate_repros.reference.batches import Batch
from reprogate_repros.reference.guards import Guards, check_torch_device
from reprogate_repros.reference.model import Classifier

EPSILON = 1e-6
WEIGHT_DECAY = 0.01

Buffers = Mapping[str, NDArray[Any]]


class OutputError(ValueError):
    """A caller's buffer does not fit the output that it is for."""


class Backend(ABC):
    """Trains and evaluates one model."""

    def __init__(self, classes: int, guards: Guards) -> None:
        self._classes = classes
        self._guards = guards

    @property
    @abstractmethod
    def device(self) -> str:
        """Where the model really is."""

    @abstractmethod
    def train_step(self, batch: Batch) -> float:
        """Take one optimizer step and return its loss."""

    @abstractmethod
    def eval_step(self, batch: Batch) -> Buffers:
        """Evaluate a batch, and return the outputs by name in arrays that the backend allocates."""

    @abstractmethod
    def _eval_step_into(self, batch: Batch, buffers: Buffers) -> None: ...

    def allocate(self, rows: int) -> dict[str, NDArray[Any]]:
        """Allocate a buffer for each output. The loss is a scalar: shape ``()``, not ``(1,)``."""
        shapes = {"loss": (), "logits": (rows, self._classes)}
        return {name: numpy.zeros(shape, "float32") for name, shape in shapes.items()}

    def eval_step_into(self, batch: Batch, buffers: Buffers) -> None:
        """Write the outputs into the caller's own buffers."""
        if self._guards.output_specs:
            for name, needed in self.allocate(len(batch.targets)).items():
                given, shape, dtype = buffers.get(name), needed.shape, needed.dtype.name
                if given is None or (given.shape, given.dtype.name) != (shape, dtype):
                    got = "none" if given is None else f"shape {given.shape}, dtype {given.dtype}"
                    raise OutputError(
                        f"output {name!r} needs a buffer of shape {shape}, dtype {dtype}; got {got}"
                    )
        self._eval_step_into(batch, buffers)


class TorchBackend(Backend):
    def __init__(self, model: Classifier, device: str, guards: Guards) -> None:
        super().__init__(model.head.out_features, guards)
        if guards.device:
            check_torch_device(device)
        self._model = model.to(device)
        self._optimizer = torch.optim.AdamW(
            (model if guards.all_parameters else model.head).parameters(),
            lr=model.learning_rate,
            eps=EPSILON,
            weight_decay=WEIGHT_DECAY,
            foreach=True,  # the same arithmetic, in fewer calls
        )

    @property
    def device(self) -> str:
        return str(self._model.head.weight.device)

    def train_step(self, batch: Batch) -> float:
        loss = self._forward(batch)["loss"]
        if self._guards.zero_grad:
            self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        self._optimizer.step()
        if not self._guards.train_mode:
            self._model.eval()  # as for a validation
        return loss.item()

    @torch.no_grad()
    def eval_step(self, batch: Batch) -> Buffers:
        return {name: output.cpu().numpy() for name, output in self._forward(batch).items()}

    @torch.no_grad()
    def _eval_step_into(self, batch: Batch, buffers: Buffers) -> None:
        for name, output in self._forward(batch).items():
            buffer = torch.from_numpy(buffers[name])
            if buffer.ndim == 0:
                buffer.copy_(output)
            else:
                for row in range(len(buffer)):
                    buffer[row] = output[row]

    def _forward(self, batch: Batch) -> dict[str, torch.Tensor]:
        logits = self._model(batch.ids.to(self._model.head.weight.device))
        loss = self._model.loss(logits, batch.targets.to(logits.device))
        return {"loss": loss, "logits": logits}
