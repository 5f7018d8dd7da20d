"""Exporting the classifier to ONNX."""

from __future__ import annotations

import inspect
import io
import warnings
from typing import Any

import onnx
import torch
from torch.nn.functional import cross_entropy

from reprogate_repros.reference.labels import IGNORED
from reprogate_repros.reference.model import Classifier

_OPSET = 16  # from 17, LayerNormalization needs two outputs that the export leaves out


class _WithLoss(torch.nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, ...]:
        logits = self.model(ids)
        return cross_entropy(logits, targets, ignore_index=IGNORED), logits


def export(model: Classifier, training: bool) -> onnx.ModelProto:
    """Export the model to ONNX. Only the eval graph has the loss: for training ORT adds its own."""
    ids = torch.ones(2, 3, dtype=torch.int64, device=model.head.weight.device)
    inputs = {"ids": ids} if training else {"ids": ids, "targets": ids[:, 0] - 1}
    axes = {"ids": {0: "rows", 1: "tokens"}, "logits": {0: "rows"}}
    # The older exporter is deprecated, but the newer one renames half of the parameters.
    has_two = "dynamo" in inspect.signature(torch.onnx.export).parameters
    older: dict[str, Any] = {"dynamo": False} if has_two else {}
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            model if training else _WithLoss(model),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["logits"] if training else ["loss", "logits"],
            dynamic_axes=axes if training else {**axes, "targets": {0: "rows"}},
            opset_version=_OPSET,
            training=torch.onnx.TrainingMode.TRAINING if training else torch.onnx.TrainingMode.EVAL,
            do_constant_folding=not training,
            **older,
        )
    return onnx.load_from_string(file.getvalue())
