"""Training with ONNX Runtime's training API."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import OrtValueVector
from onnxruntime.training import artifacts, onnxblock
from onnxruntime.training.api import CheckpointState, Module, Optimizer

from reprogate_repros.reference.backend import EPSILON, WEIGHT_DECAY, Backend, Buffers
from reprogate_repros.reference.batches import Batch
from reprogate_repros.reference.guards import Guards, checked_ort_device
from reprogate_repros.reference.model import Classifier, export
from reprogate_repros.reference.rows import IGNORED

_TORCH_ADAM_MODE = 0  # ORT's default, 1, decays weights and applies epsilon as Hugging Face did


class OrtBackend(Backend):
    def __init__(self, model: Classifier, device: str, guards: Guards, folder: Path) -> None:
        super().__init__(model.head.out_features, guards)
        with _working_in(folder):
            _write_artifacts(model, folder, guards)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # keeps results bit-identical between runs
        self._state = CheckpointState.load_checkpoint(folder / "checkpoint")
        with checked_ort_device(device, guards, "onnxruntime-training"):
            self._module = Module(
                folder / "training_model.onnx",
                self._state,
                folder / "eval_model.onnx",
                device=device,
                session_options=options,
            )
        self._optimizer = Optimizer(folder / "optimizer_model.onnx", self._module)
        self._optimizer.set_learning_rate(model.learning_rate)
        self._asked_for = device

    @property
    def device(self) -> str:
        # A Module moves each parameter to where its node runs. A buffer goes wherever it is told.
        places = {each._parameter.data.device_name().lower() for _, each in self._state.parameters}
        return "cpu" if places == {"cpu"} else self._asked_for

    def train_step(self, batch: Batch) -> float:
        loss, _ = self._module.train()(batch.ids.numpy(), batch.targets.numpy())
        self._optimizer.step()
        self._module.lazy_reset_grad()
        return float(loss)

    def eval_step(self, batch: Batch) -> Buffers:
        loss, logits = self._module.eval()(batch.ids.numpy(), batch.targets.numpy())
        return {"loss": loss, "logits": logits}

    def _eval_step_into(self, batch: Batch, buffers: Buffers) -> None:
        # Python has no public form of C#'s EvalStep(inputs, outputs). This is the call beneath it.
        inputs = [batch.ids.numpy(), batch.targets.numpy()]
        outputs = [buffers["loss"], buffers["logits"]]
        self._module._model.eval_step_with_ort_values(_ort_values(inputs), _ort_values(outputs))


def _ort_values(arrays: Iterable[NDArray[Any]]) -> OrtValueVector:
    """Wrap arrays without copying them: the caller keeps them alive."""
    values = OrtValueVector()
    for array in arrays:
        values.push_back(onnxruntime.OrtValue.ortvalue_from_numpy(array)._ortvalue)
    return values


@contextlib.contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    """Change folder for a while: ORT writes ``temp.onnx`` to the current one, which cells share."""
    previous = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)


class _LossAndLogits(onnxblock.loss.CrossEntropyLoss):  # type: ignore[misc]
    """Keeps the logits as a second output, which ORT 1.16 has no option for."""

    def __init__(self) -> None:
        super().__init__(ignore_index=IGNORED)

    def build(self, logits: str) -> tuple[str, str]:
        return super().build(logits), logits


class _OwnLoss(onnxblock.Block):  # type: ignore[misc]
    """Takes the graph's own loss, and keeps its logits."""

    def build(self, loss: str, logits: str) -> tuple[str, str]:
        return loss, logits


def _write_artifacts(model: Classifier, folder: Path, guards: Guards) -> None:
    """Write the training, eval and optimizer models and the checkpoint."""
    exported = onnx.load_from_string(export(model, training=True))
    has_loss = model.kind.loss != "classes"
    prefix = "model." if has_loss else ""
    names = [prefix + name for name, _ in model.named_parameters()]
    # ORT would leave a parameter that it cannot find untrained, and say nothing.
    if lost := sorted({*names} - {each.name for each in exported.graph.initializer}):
        raise ValueError(f"the export has no parameter {lost[0]}, so ORT cannot train it")
    artifacts.generate_artifacts(
        exported,
        requires_grad=names,
        loss=_OwnLoss() if has_loss else _LossAndLogits(),
        optimizer=artifacts.OptimType.AdamW,
        artifact_directory=folder,
    )
    path = str(folder / "optimizer_model.onnx")
    optimizer = onnx.load(path)
    # onnx 1.18 and later stamp it with an IR version that ORT 1.19 refuses.
    optimizer.ir_version = exported.ir_version
    # Set here, because ORT 1.16 takes no settings for its optimizer.
    settings = {"epsilon": EPSILON, "weight_decay": WEIGHT_DECAY}
    for attribute in (each for node in optimizer.graph.node for each in node.attribute):
        if attribute.name in settings:
            attribute.f = settings[attribute.name]
        elif attribute.name == "adam_mode" and guards.adam_mode:
            attribute.i = _TORCH_ADAM_MODE
    onnx.save(optimizer, path)
