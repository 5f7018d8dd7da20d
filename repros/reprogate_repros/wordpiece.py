"""One WordPiece vocabulary, opened in each tokenizer library that is installed."""

from __future__ import annotations

import importlib
import importlib.util
import json
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Encode = Callable[[str], list[int]]  # without [CLS] and [SEP]

_SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_JAMO = [chr(point) for point in range(0x1100, 0x11C3)]


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    lowercase: bool = True
    strip_accents: bool = True
    unknown: str = "[UNK]"
    tokenizer_json: str | None = None


def installed() -> list[str]:
    return [name for name in OPENERS if importlib.util.find_spec(name)]


def load_vocabulary(file: Path | None) -> Vocabulary:
    """Load the user's vocabulary; else BlingFire's copy of uncased BERT; else one of characters."""
    if file is None and "blingfire" in installed():
        return Vocabulary(_blingfire_tokens("bert_base_tok"))
    if file is None:
        characters = [*string.ascii_lowercase, *string.digits, *string.punctuation, *_JAMO]
        return Vocabulary([*_SPECIAL, *characters, *(f"##{each}" for each in characters)])
    text = file.read_bytes().decode()
    if not text.startswith("{"):
        tokens = text.removesuffix("\n").split("\n")
        uncased = not any(token[:1] in tuple(string.ascii_uppercase) for token in tokens)
        return Vocabulary(tokens, uncased, uncased)
    content = json.loads(text)
    model, normalizer = content["model"], content.get("normalizer") or {}
    steps = normalizer.get("normalizers", [normalizer])
    lowercase = any(step.get("lowercase") or step.get("type") == "Lowercase" for step in steps)
    # BertNormalizer strips accents when it lower-cases, unless it is told otherwise.
    told = [step["strip_accents"] for step in steps if step.get("strip_accents") is not None]
    strips = any(step.get("lowercase") or step.get("type") == "StripAccents" for step in steps)
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    return Vocabulary(tokens, lowercase, told[0] if told else strips, model["unk_token"], text)


def _hugging_face(vocabulary: Vocabulary, folder: Path) -> Encode:
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    if vocabulary.tokenizer_json:
        bare = {"post_processor": None, "padding": None, "truncation": None}
        tokenizer = Tokenizer.from_str(json.dumps(json.loads(vocabulary.tokenizer_json) | bare))
    else:
        ids = {token: id for id, token in enumerate(vocabulary.tokens)}
        tokenizer = Tokenizer(
            models.WordPiece(ids, unk_token=vocabulary.unknown, max_input_chars_per_word=100)
        )
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=vocabulary.lowercase)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    ready = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return lambda text: list(ready.encode(text).ids)


def _onnxruntime_extensions(vocabulary: Vocabulary, folder: Path) -> Encode:
    import onnxruntime
    from onnx import TensorProto, helper

    outputs = ["ids", "types", "mask"]
    node = helper.make_node(
        "BertTokenizer",
        ["text"],
        outputs,
        domain="ai.onnx.contrib",
        vocab_file="\n".join(vocabulary.tokens),
        unk_token=vocabulary.unknown,
        do_lower_case=int(vocabulary.lowercase),
        strip_accents=int(vocabulary.strip_accents),
    )
    graph = helper.make_graph(
        [node],
        "tokenizer",
        [helper.make_tensor_value_info("text", TensorProto.STRING, [None])],
        [helper.make_tensor_value_info(name, TensorProto.INT64, [None]) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.contrib", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=7)
    options = onnxruntime.SessionOptions()
    extensions = importlib.import_module("onnxruntime_extensions")
    options.register_custom_ops_library(extensions.get_library_path())
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return lambda text: list(session.run(["ids"], {"text": [text]})[0].tolist()[1:-1])


def _blingfire(vocabulary: Vocabulary, folder: Path) -> Encode | None:
    """Open BlingFire if it ships this vocabulary: its models are compiled, so no other works."""
    shipped = ("bert_base_tok", "bert_base_cased_tok", "bert_multi_cased", "bert_chinese")
    name = next((each for each in shipped if _blingfire_tokens(each) == vocabulary.tokens), None)
    if name is None:
        return None
    blingfire, model = _blingfire_model(f"{name}.bin")
    unknown = vocabulary.tokens.index(vocabulary.unknown)
    return lambda text: list(
        blingfire.text_to_ids(model, text, 4 * len(text) + 1, unknown, True).tolist()
    )


def _blingfire_model(file: str) -> tuple[Any, Any]:
    blingfire = importlib.import_module("blingfire")
    return blingfire, blingfire.load_model(str(Path(str(blingfire.__file__)).with_name(file)))


def _blingfire_tokens(name: str) -> list[str]:
    """Recover a model's tokens by decoding each id after another: word starts get a space."""
    import numpy

    blingfire, model = _blingfire_model(f"{name}.i2w")
    tokens: list[str] = []
    while True:
        text = blingfire.ids_to_text(model, numpy.array([1, len(tokens)], "uint32"), False, 256)
        piece = text.partition("]")[2]
        if not piece:
            return [token.upper() if token.upper() in _SPECIAL else token for token in tokens]
        special = piece.upper() in _SPECIAL
        tokens.append(piece.removeprefix(" ") if piece[0] == " " or special else f"##{piece}")


def _torchtext(vocabulary: Vocabulary, folder: Path) -> Encode:
    file = folder / "vocab.txt"
    file.write_bytes("\n".join(vocabulary.tokens).encode() + b"\n")
    tokenizer = importlib.import_module("torchtext.transforms").BERTTokenizer(
        str(file), do_lower_case=vocabulary.lowercase, strip_accents=vocabulary.strip_accents
    )
    return lambda text: [int(id) for id in tokenizer(text)]


# Each returns its library's encoder for a vocabulary, or None if the library cannot use it.
OPENERS: dict[str, Callable[[Vocabulary, Path], Encode | None]] = {
    "tokenizers": _hugging_face,
    "onnxruntime_extensions": _onnxruntime_extensions,
    "blingfire": _blingfire,
    "torchtext": _torchtext,
}
