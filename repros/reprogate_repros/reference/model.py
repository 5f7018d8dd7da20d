"""A one-layer transformer encoder that both backends can train, and its export to ONNX.

Attention is written out because ``nn.TransformerEncoder`` bakes the sequence length into an ONNX
export. Every operation here has a gradient in ORT.
"""

from __future__ import annotations

import inspect
import io
import warnings
from typing import Any, Literal, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from reprogate_repros.reference.guards import Guards
from reprogate_repros.reference.rows import IGNORED
from reprogate_repros.reference.tokenizer import MAX_TOKENS, PAD

_ALL = Guards()
_WIDTH = 64
_HEADS = 4
_HEAD_WIDTH = _WIDTH // _HEADS


class Head(NamedTuple):
    """How a task differs from one class for one text."""

    loss: Literal["classes", "sets", "score"] = "classes"
    per_token: bool = False  # the logits then have a row for each position of each text
    roles: int = 0  # an id is then a token's, plus the vocabulary's size times the token's role


_PLAIN = Head()


class Classifier(nn.Module):
    """Maps padded token ids to one logit a class."""

    learning_rate, most_epochs = 2e-3, 10
    opset = 16  # from 17, LayerNormalization needs two outputs that the export leaves out

    def __init__(
        self, vocabulary: int, classes: int, seed: int, guards: Guards = _ALL, kind: Head = _PLAIN
    ) -> None:
        super().__init__()
        self.kind = kind
        self._guards = guards
        torch.manual_seed(seed)
        self.tokens = nn.Embedding(vocabulary, _WIDTH)
        self.positions = nn.Embedding(MAX_TOKENS, _WIDTH)
        # At the default of 1, a rare word's random vector drowns what it learns.
        nn.init.normal_(self.tokens.weight, std=0.02)
        nn.init.normal_(self.positions.weight, std=0.02)
        self.query, self.key, self.value, self.mix = (nn.Linear(_WIDTH, _WIDTH) for _ in range(4))
        self.feed = nn.Sequential(
            nn.Linear(_WIDTH, 2 * _WIDTH), nn.GELU(), nn.Linear(2 * _WIDTH, _WIDTH)
        )
        self.after_attention, self.after_feed = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.head = nn.Linear(_WIDTH, classes)
        if kind.roles:
            self.roles = nn.Embedding(kind.roles, _WIDTH)
            nn.init.normal_(self.roles.weight, std=0.1)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        padding = ids == PAD if self._guards.padding_mask else ids < 0
        states = self._embed(ids) + self.positions(torch.arange(ids.shape[1], device=ids.device))
        states = self.after_attention(states + self._attend(states, padding))
        states = self.after_feed(states + self.feed(states))
        return self._classify(states, ~padding)

    def _classify(self, states: torch.Tensor, words: torch.Tensor) -> torch.Tensor:
        """Apply the head to each position, or to the mean of those that ``words`` marks."""
        if self.kind.per_token:
            return self.head(states.reshape(-1, self.head.in_features))  # type: ignore[no-any-return]
        weights = words.to(states.dtype).unsqueeze(-1)
        pooled = (states * weights).sum(1) / weights.sum(1)
        if not self._guards.steady_dropout:
            pooled = functional.dropout(pooled, 0.3)  # its default is training=True
        if not self._guards.train_mode:
            pooled = functional.dropout(pooled, 0.3, self.training)
        logits: torch.Tensor = self.head(pooled)
        return logits

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        if self.kind.loss == "score":
            return (logits - targets).pow(2).mean()
        if self.kind.loss == "classes":
            scores = logits if self._guards.logits else logits.softmax(-1)
            criterion = (
                functional.cross_entropy if self._guards.log_softmax else functional.nll_loss
            )
            return criterion(scores, targets, ignore_index=IGNORED)
        if not self._guards.sigmoid:
            return -(logits.log_softmax(-1) * targets).sum(1).mean()
        if torch.onnx.is_in_onnx_export():
            # torch's own loss would export the logarithm of a sigmoid, which overflows.
            losses = logits.relu() - logits * targets + ((-logits.abs()).exp() + 1).log()
        else:
            losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return losses.sum(1).mean()

    def _embed(self, ids: torch.Tensor) -> torch.Tensor:
        if not self.kind.roles:
            return self.tokens(ids)  # type: ignore[no-any-return]
        size = self.tokens.num_embeddings
        roles = torch.div(ids, size, rounding_mode="trunc")
        return self.tokens(ids - roles * size) + self.roles(roles)  # type: ignore[no-any-return]

    def _attend(self, states: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        rows, length = states.shape[0], states.shape[1]
        query, key, value = (
            project(states).reshape(rows, length, _HEADS, _HEAD_WIDTH).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(2, 3) * _HEAD_WIDTH**-0.5
        scores = scores.masked_fill(padding[:, None, None, :], float("-inf"))
        attended = (scores.softmax(-1) @ value).transpose(1, 2).reshape(rows, length, _WIDTH)
        mixed: torch.Tensor = self.mix(attended)
        return mixed


class _WithLoss(torch.nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, ...]:
        logits = self.model(ids)
        return self.model.loss(logits, targets), logits


def export(model: Classifier, training: bool) -> bytes:
    """Export the model to ONNX, with its loss. For training on classes, ORT adds its own."""
    device, with_loss = model.head.weight.device, not training or model.kind.loss != "classes"
    # The example has padding, or tracing could leave the mask out.
    ids = torch.tensor([[1, 1, 1], [1, 1, 0]], device=device)
    outputs = {0: "positions" if model.kind.per_token else "rows"}
    inputs, axes = {"ids": ids}, {"ids": {0: "rows", 1: "tokens"}, "logits": outputs}
    if with_loss:
        blank = torch.zeros_like(model(ids))
        inputs["targets"] = blank[:, 0].long() if model.kind.loss == "classes" else blank
        axes["targets"] = outputs
    # The older exporter is deprecated, but the newer one renames half of the parameters.
    has_two = "dynamo" in inspect.signature(torch.onnx.export).parameters
    older: dict[str, Any] = {"dynamo": False} if has_two else {}
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        torch.onnx.export(
            _WithLoss(model) if with_loss else model,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["loss", "logits"] if with_loss else ["logits"],
            dynamic_axes=axes,
            opset_version=model.opset,
            training=torch.onnx.TrainingMode.TRAINING if training else torch.onnx.TrainingMode.EVAL,
            do_constant_folding=not training,
            **older,
        )
    return file.getvalue()
