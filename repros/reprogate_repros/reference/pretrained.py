"""A pretrained encoder and its tokenizer, in the shape of the reference's own.

A batch is still one matrix of integers. Each is a token's id plus 1, so that 0 is padding, plus
``_ROLE`` times its role: 1 for the second text of a pair, and 2 more for a special token.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
import transformers
from torch import nn

from reprogate_repros.hub import SAFELY
from reprogate_repros.reference.guards import Guards
from reprogate_repros.reference.model import Classifier, Head
from reprogate_repros.reference.tokenizer import MAX_TOKENS, PAD, TOO_FEW_TOKENS, WordTokenizer

_ROLE = 2**22
transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]


class PretrainedTokenizer(WordTokenizer):
    def __init__(self, folder: Path) -> None:
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **SAFELY)
        self.most = min(MAX_TOKENS, self._tokenizer.model_max_length)
        self.unknown = (self._tokenizer.unk_token_id or 0) + 1
        (probe,) = self._packed(["a"])
        words = [at for at, id in enumerate(probe) if id < _ROLE]
        self.opening, self.closing = probe[: words[0]], probe[words[-1] + 1 :]

    @property
    def size(self) -> int:
        return len(self._tokenizer)

    def add_words(self, words: Iterable[str]) -> None:
        self._tokenizer.add_tokens(list(words))

    def ids(self, texts: Sequence[object]) -> list[list[int]]:
        return self._packed([f" {word}" for word in texts], framed=False)

    def with_role(self, id: int, role: int) -> int:
        return id  # it has learned the shapes of words itself

    def encode(self, texts: Sequence[object], guards: Guards) -> list[list[int]]:
        most = self.most if guards.whole_sentence else TOO_FEW_TOKENS
        cuts = guards.truncation or not guards.whole_sentence
        return self._filled(self._packed(texts, most if cuts else None), guards)

    def encode_pairs(
        self, firsts: Sequence[object], seconds: Sequence[object], guards: Guards
    ) -> list[list[int]]:
        most = self.most if guards.whole_sentence else 2 * TOO_FEW_TOKENS
        cuts = guards.both_texts and (guards.truncation or not guards.whole_sentence)
        rows = self._packed(list(zip(firsts, seconds)), most if cuts else None)
        return self._filled(rows if guards.both_texts else [ids[:most] for ids in rows], guards)

    def _packed(
        self, texts: Sequence[object], most: int | None = None, framed: bool = True
    ) -> list[list[int]]:
        if not texts:
            return []
        # The library beneath transformers, so that a missing text meets its own error.
        backend = self._tokenizer.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        if most:
            backend.enable_truncation(most)
        found = backend.encode_batch(list(texts), add_special_tokens=framed)
        return [
            [
                id + 1 + _ROLE * (min(kind, 1) + 2 * special)
                for id, kind, special in zip(each.ids, each.type_ids, each.special_tokens_mask)
            ]
            for each in found
        ]

    def _filled(self, rows: list[list[int]], guards: Guards) -> list[list[int]]:
        """Give a blank text one unknown word: pooling over none is 0/0."""
        blank = [*self.opening, self.unknown, *self.closing]
        return [
            blank if guards.empty_text and min(ids, default=2 * _ROLE) >= 2 * _ROLE else ids
            for ids in rows
        ]


class PretrainedClassifier(Classifier):
    """The encoder, the mean of its words' states, and a new head. All of it is trained."""

    learning_rate, most_epochs = 1e-4, 3
    opset = 14

    def __init__(self, folder: Path, classes: int, seed: int, guards: Guards, kind: Head) -> None:
        nn.Module.__init__(self)
        self.kind, self._guards = kind, guards
        # Fused attention exports a Dropout node that ORT cannot train.
        self.encoder = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, attn_implementation="eager", **SAFELY
        ).float()
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None  # it would get no gradient
        # The backends draw different random numbers, so only a model without dropout has parity.
        for module in self.encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0
            elif isinstance(module, nn.Embedding):
                module.register_forward_pre_hook(self._for_each_row)
        config = self.encoder.config
        self._pad = config.pad_token_id or 0
        takes_types = "token_type_ids" in inspect.signature(self.encoder.forward).parameters
        self._has_types = takes_types and getattr(config, "type_vocab_size", 0) > 1
        torch.manual_seed(seed)
        self.head = nn.Linear(config.hidden_size, classes)
        self.train()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        roles = torch.div(ids, _ROLE, rounding_mode="trunc")
        special = torch.div(roles, 2, rounding_mode="trunc")
        real = (ids != PAD).long()
        tokens = (ids - roles * _ROLE - 1) * real + self._pad * (1 - real)
        mask = real if self._guards.padding_mask else torch.ones_like(real)
        types = {"token_type_ids": roles - 2 * special} if self._has_types else {}
        self._batch = ids
        states = self.encoder(input_ids=tokens, attention_mask=mask, **types)[0]
        return self._classify(states, mask - special)

    def _for_each_row(self, table: nn.Module, given: tuple[torch.Tensor]) -> torch.Tensor:
        """Repeat positions for each row, where the encoder would broadcast one row of them.

        ORT 1.19 takes that axis of 1 for the batch's, and its gradient then overwrites memory.
        """
        (indices,) = given
        if indices.dim() == 2 and len(indices) == 1:
            return indices.expand_as(self._batch)
        return indices
