"""What stands in for ``from_pretrained`` in both scripts, so that they need no download."""

from __future__ import annotations

from collections.abc import Iterable

from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, set_seed

POSITIONS = 64


def new_tokenizer(texts: Iterable[object]) -> BertTokenizer:
    words = sorted({word for text in texts for word in str(text).lower().split()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    return BertTokenizer(vocab=vocabulary, model_max_length=POSITIONS)


def new_model(tokenizer: BertTokenizer, labels: int) -> BertForSequenceClassification:
    set_seed(0)
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=POSITIONS,
        num_labels=labels,
    )
    return BertForSequenceClassification(config)
