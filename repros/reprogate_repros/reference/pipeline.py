"""From two CSV files to predictions: read, drop, tokenize, key, batch, train, evaluate."""

from __future__ import annotations

import importlib.util
import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas
import torch
from numpy.typing import NDArray

from reprogate import Job, Training, Unjudged
from reprogate_repros.hub import torch_folder
from reprogate_repros.reference.backend import Backend, TorchBackend
from reprogate_repros.reference.batches import Batch, batches
from reprogate_repros.reference.encoders import ENCODERS, SEED, Encoder
from reprogate_repros.reference.guards import DataError, Guards
from reprogate_repros.reference.model import Classifier
from reprogate_repros.reference.rows import drop_unusable, read_rows
from reprogate_repros.reference.tokenizer import WordTokenizer

_LOW_LOSS = 0.05  # an epoch whose mean loss is below this has little left to learn


@dataclass(frozen=True)
class Trained:
    """A trained model, with batches to evaluate it on."""

    backend: Backend
    eval_batches: list[Batch]
    encoder: Encoder


def train_and_predict(job: Job, backend_name: str, guards: Guards) -> Training:
    """Train on the job's training file, and predict a label for every row of its eval file."""
    if not guards.label_type and _has_float_labels(job):
        return _train_regression(job, guards)
    given, evaluation = read_rows(job.train_file, guards), read_rows(job.eval_file, guards)
    if not guards.held_out:
        given = pandas.concat([given, evaluation])
    train = drop_unusable(given, guards)
    encoder = ENCODERS[job.task.name](train, guards, find_encoder(job.encoder))
    if guards.labels and len(encoder.keys.classes) < 2:
        raise DataError(f"the {len(train)} usable training rows hold fewer than two classes")
    model = encoder.new_model()
    backend = open_backend(backend_name, model, job.device, guards, job.scratch)
    losses = _fit(backend, encoder.batches(train, SEED), model.most_epochs)
    eval_batches = list(encoder.batches(evaluation))
    logits = [row for batch in eval_batches for row in _by_row(backend, batch, encoder)]
    return Training(
        predictions=encoder.decode(evaluation, logits),
        losses=losses,
        rows_dropped=len(given) - len(train),
        device=backend.device,
        model=Trained(backend, eval_batches, encoder),
    )


def find_encoder(named: str | None) -> Path | None:
    """Return the folder of a pretrained encoder, fetching it if ``named`` is a hub name."""
    if named and not importlib.util.find_spec("transformers"):
        raise Unjudged(
            "a pretrained encoder needs transformers. Install reprogate's `encoder` extra"
        )
    return torch_folder(named) if named else None


def open_backend(
    name: str, model: Classifier, device: str, guards: Guards, folder: Path
) -> Backend:
    """Start a backend on the model. Those of ORT are imported only when asked for."""
    if name == "ort":
        from reprogate_repros.reference.ort_backend import OrtBackend

        return OrtBackend(model, device, guards, folder)
    if name == "ort-inference":
        from reprogate_repros.reference.ort_inference_backend import OrtInferenceBackend

        return OrtInferenceBackend(model, device, guards)
    return TorchBackend(model, device, guards)


def _by_row(backend: Backend, batch: Batch, encoder: Encoder) -> NDArray[Any]:
    logits = backend.eval_step(batch)["logits"]
    return logits.reshape(*batch.ids.shape, -1) if encoder.kind.per_token else logits


def _fit(backend: Backend, train: Iterable[Batch], most_epochs: int) -> list[float]:
    losses: list[float] = []
    for epoch in range(1, most_epochs + 1):
        steps = [backend.train_step(batch) for batch in train]
        losses += steps
        mean = statistics.fmean(steps)
        print(f"epoch {epoch}: mean loss {mean:.4f}")
        if mean < _LOW_LOSS or math.isnan(mean):
            break
    return losses


def _has_float_labels(job: Job) -> bool:
    return bool(pandas.read_csv(job.train_file).dropna()["label"].dtype.kind == "f")


def _train_regression(job: Job, guards: Guards) -> Training:
    """Take float labels for scores: fit one output by squared error, for one epoch."""
    train, evaluation = pandas.read_csv(job.train_file).dropna(), pandas.read_csv(job.eval_file)
    tokenizer = WordTokenizer(train["text"])
    scores = torch.tensor(train["label"].tolist())
    model = Classifier(tokenizer.size, 1, seed=0)
    optimizer = torch.optim.AdamW(model.parameters(), model.learning_rate)
    ids = tokenizer.encode(train["text"].tolist(), guards)
    for batch, rows in batches(ids, range(len(ids)), seed=0):
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.mse_loss(model(batch)[:, 0], scores[rows]))
        optimizer.step()
    ids = tokenizer.encode(evaluation["text"].tolist(), guards)
    with torch.no_grad():
        outputs = [model(batch)[:, 0] for batch, _ in batches(ids, range(len(ids)))]
    return Training(torch.cat(outputs).tolist())
