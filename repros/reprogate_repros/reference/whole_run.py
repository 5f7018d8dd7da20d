"""The reference as a whole program: split, train, stop, resume, save, load, predict and report.

With one of its guards off, it makes that mistake as ordinary code does. Nothing here says so: the
observer has to find it.
"""

from __future__ import annotations

import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import nn

from reprogate import Job, Row, Training
from reprogate_repros.reference.guards import Guards

_PAD, _UNKNOWN = 0, 1
_WIDTH, _BATCH, _EPOCHS = 16, 50, 3


class MeanOfWords(nn.Module):
    def __init__(self, words: int, classes: int, guards: Guards) -> None:
        super().__init__()
        self.words = nn.Embedding(words, _WIDTH, padding_idx=_PAD)
        self.norm = nn.BatchNorm1d(_WIDTH, track_running_stats=guards.running_statistics)
        self.head = nn.Linear(_WIDTH, classes)
        self.head.requires_grad_(guards.trainable_head)
        for weights in () if guards.random_start else self.parameters():
            nn.init.zeros_(weights)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        real = (ids != _PAD).unsqueeze(-1)
        logits: torch.Tensor = self.head(self.norm((self.words(ids) * real).sum(1) / real.sum(1)))
        return logits


class _Program:
    def __init__(self, job: Job, guards: Guards) -> None:
        self._guards, self._folder = guards, job.scratch
        self._train = [*job.train, *(() if guards.split_first else job.eval[::2])]
        self._classes = sorted({str(row.label) for row in job.train})
        words = sorted({word for row in job.train for word in str(row.text).split()})
        if not guards.whole_vocabulary:
            words = words[::3]
        self._vocabulary = {word: at for at, word in enumerate(["<pad>", "<unk>", *words])}

    def train(self, resume: Path | None) -> Path:
        model, guards = self._new_model(), self._guards
        optimizer = torch.optim.Adam(model.parameters(), 0.02)
        if resume:
            saved = torch.load(resume)
            model.load_state_dict(saved["model"])
            if guards.optimizer_state:
                optimizer.load_state_dict(saved["optimizer"])
        texts = [str(row.text) for row in self._train]
        labels = [self._classes.index(str(row.label)) for row in self._train]
        if not guards.labels_in_step:
            random.Random(0).shuffle(texts)
        for _ in range(_EPOCHS):
            for ids, targets in self._batches(texts, labels, self._vocabulary):
                optimizer.zero_grad()
                torch.autograd.backward(nn.functional.cross_entropy(model(ids), targets))
                optimizer.step()
        file = self._folder / "checkpoint.pt"
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
        return file

    def predict(self, file: Path, rows: Sequence[Row]) -> list[str]:
        model, guards = self._new_model(), self._guards
        weights = torch.load(file)["model"]
        if not guards.whole_checkpoint:
            weights = {name: each for name, each in weights.items() if "head" not in name}
        model.load_state_dict(weights, strict=guards.whole_checkpoint)
        model.eval()
        vocabulary, classes = self._vocabulary, self._classes
        if not guards.saved_vocabulary:
            words = dict.fromkeys(word for row in rows for word in str(row.text).split())
            vocabulary = {word: at for at, word in enumerate(["<pad>", "<unk>", *words])}
        if not guards.saved_classes:
            classes = sorted(classes, reverse=True)
        labels = [classes.index(str(row.label)) for row in rows]
        predicted, right = [], []
        with torch.no_grad():
            for ids, targets in self._batches([str(row.text) for row in rows], labels, vocabulary):
                best = model(ids).argmax(1)
                predicted += best.tolist()
                right.append(int((best == targets).sum()))
        count = len(rows) if guards.row_count else len(right) * _BATCH
        report = json.dumps({"test_accuracy": round(sum(right) / count, 4)})
        (self._folder / "metrics.json").write_text(report)
        print(report)
        return [classes[each] for each in predicted]

    def _new_model(self) -> MeanOfWords:
        return MeanOfWords(len(self._vocabulary), len(self._classes), self._guards)

    def _batches(
        self, texts: list[str], labels: list[int], vocabulary: dict[str, int]
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        longest = 32 if self._guards.full_length else 3
        for start in range(0, len(texts), _BATCH):
            rows = [
                torch.tensor([vocabulary.get(word, _UNKNOWN) for word in text.split()[:longest]])
                for text in texts[start : start + _BATCH]
            ]
            ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=_PAD)
            yield ids, torch.tensor(labels[start : start + _BATCH])


def train_save_and_predict(job: Job, guards: Guards) -> Training:
    torch.manual_seed(0)
    program = _Program(job, guards)
    stopped = program.train(resume=None)
    return Training(program.predict(program.train(resume=stopped), job.eval))
