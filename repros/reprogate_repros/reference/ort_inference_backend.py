"""Training in torch, and evaluating the exported model in whichever ONNX Runtime is installed."""

from __future__ import annotations

from typing import Any

import onnxruntime

from reprogate_repros.reference.backend import Buffers, TorchBackend
from reprogate_repros.reference.batches import Batch
from reprogate_repros.reference.guards import CUDA_PROVIDER, DeviceError, Guards, checked_ort_device
from reprogate_repros.reference.model import Classifier, export

_OUTPUTS = ("loss", "logits")


class OrtInferenceBackend(TorchBackend):
    def __init__(self, model: Classifier, device: str, guards: Guards) -> None:
        super().__init__(model, device, guards)
        self._session: Any = None

    @property
    def device(self) -> str:
        on_cpu = self._session and CUDA_PROVIDER not in self._session.get_providers()
        return "cpu" if on_cpu else super().device

    def train_step(self, batch: Batch) -> float:
        self._session = None
        return super().train_step(batch)

    def eval_step(self, batch: Batch) -> Buffers:
        inputs = {"ids": batch.ids.numpy(), "targets": batch.targets.numpy()}
        return dict(zip(_OUTPUTS, self._open().run(_OUTPUTS, inputs)))

    def _eval_step_into(self, batch: Batch, buffers: Buffers) -> None:
        binding = self._open().io_binding()
        binding.bind_cpu_input("ids", batch.ids.numpy())
        binding.bind_cpu_input("targets", batch.targets.numpy())
        for name in _OUTPUTS:
            buffer = buffers[name]
            binding.bind_output(name, "cpu", 0, buffer.dtype.type, buffer.shape, buffer.ctypes.data)
        self._open().run_with_iobinding(binding)
        binding.synchronize_outputs()

    def _open(self) -> Any:
        if self._session is None:
            device = super().device
            with checked_ort_device(device, self._guards, "onnxruntime-gpu"):
                self._session = _new_session(self._model, device)
            if self._guards.device and self.device != device:
                raise DeviceError(
                    f"cannot use {device}: ONNX Runtime could not start CUDA, and would run on the "
                    "CPU. Fix: `reprogate doctor --require cuda` names what it lacks"
                )
            if self._guards.device:
                self._session.disable_fallback()
        return self._session


def _new_session(model: Classifier, device: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # keeps results bit-identical between runs
    gpu = [(CUDA_PROVIDER, {"device_id": device.partition(":")[2]})] if device != "cpu" else []
    graph = export(model, training=False)
    return onnxruntime.InferenceSession(graph, options, [*gpu, "CPUExecutionProvider"])
