"""Training and serving must tokenize alike.

From https://github.com/dotnet/TorchSharp/issues/405, which weighs torchtext, BlingFire and ORT's
tokenizers. With one vocabulary they agree on plain text, and not on the rest. Each library is
compared with the first that is installed, Hugging Face's if that is.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reprogate import Cell, Fail, Skip, scenario

Encode = Callable[[str], list[int]]  # without [CLS] and [SEP]

_SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_JAMO = [chr(point) for point in range(0x1100, 0x11C3)]

_TEXTS = {
    "plain": ["The parcel arrived late.", "Refund my 2 tickets, please!", "it's  not\tworking"],
    "accents": ["Un café crème", "naïve Zoë", "Dziękuję, Łódź", "re\u0301sume\u0301", "Việt Nam"],
    "nul": ["before\0after", "\0first", "last \0"],
    "hangul": ["한국어 문장", "배송이 늦어요"],
    "invisible": ["zero\u200bwidth", "soft\u00adhyphen", "\ufeffmarked", "no\u00a0break"],
    "long-word": ["a" * 101, "tokenization" * 40],
}
_OWN = "own-rows"
_MOST_SHRUNK = 200
_MOST_SHOWN = 3
_LONGEST = 60
_MOST_QUOTED_CHARACTERS = 3
_Tokenize = Callable[[str], list[str]]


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


@scenario(
    "tokenizer-parity",
    faults=["tokenizer-mismatch"],
    variants=[*_TEXTS, _OWN],
    target=False,
    data_variant=_OWN,
    tokenizer=True,
    environments={
        "ready-tokenizers": [
            *("tokenizers==1.0.0", "blingfire==0.1.8", "onnxruntime-extensions==0.15.2"),
            *("onnxruntime==1.26.0", "onnx==1.18.0"),
        ]
    },
)
def tokenizer_parity(cell: Cell) -> str:
    """The installed tokenizer libraries give the same ids for the same text."""
    names = installed()
    if len(names) < 2:
        raise Skip(
            "needs two of tokenizers, onnxruntime-extensions, blingfire and torchtext. "
            "`reprogate repro` builds an environment."
        )
    cell.suspect("fails-on-clean-data")
    with cell.under_test():
        vocabulary = load_vocabulary(cell.tokenizer)
        opened = {name: OPENERS[name](vocabulary, cell.scratch) for name in names}
    cell.suspect("tokenizer-mismatch")
    encoders = {name: _as_tokens(each, vocabulary.tokens) for name, each in opened.items() if each}
    unable = "".join(f"; {name} lacks this vocabulary" for name in names if name not in encoders)
    if len(encoders) < 2:
        raise Skip(f"only one library is left to compare{unable}")
    texts = _texts(cell)
    (first, expected), *others = encoders.items()
    found = {name: _compare(texts, expected, encode) for name, encode in others}
    differing = {name: difference for name, difference in found.items() if difference}
    if differing:
        verb = "tokenizes" if len(differing) == 1 else "tokenize"
        raise Fail(
            f"{' and '.join(differing)} {verb} differently from {first}",
            "; ".join(f"{name} {difference}" for name, difference in differing.items()) + unable,
        )
    return f"{', '.join(encoders)} agree on {len(texts):,} texts{unable}"


def _texts(cell: Cell) -> list[str]:
    if cell.variant != _OWN:
        return _TEXTS[str(cell.variant)]
    trial = cell.trial()
    rows = (*trial.train, *trial.eval, *trial.train_poison)
    return list(dict.fromkeys(row.text for row in rows if row.text))


def _as_tokens(encode: Encode, tokens: Sequence[str]) -> _Tokenize:
    """Wrap an encoder to return token strings. An error becomes a token, so it is compared too."""

    def tokenize_text(text: str) -> list[str]:
        try:
            return [tokens[id] if id < len(tokens) else f"<{id}>" for id in encode(text)]
        except Exception as error:
            return [f"<{type(error).__name__}>"]

    return tokenize_text


def _compare(texts: Sequence[str], expected: _Tokenize, other: _Tokenize) -> str:
    def differs(text: str) -> bool:
        return expected(text) != other(text)

    differing = list(filter(differs, texts))
    shortest = sorted(
        {shrink(text, differs) for text in differing[:_MOST_SHRUNK]}, key=lambda t: (len(t), t)
    )
    lines = list(dict.fromkeys(_describe(text, expected(text), other(text)) for text in shortest))
    if not lines:
        return ""
    print(*lines, sep="\n")
    # Reports hide the characters of a user's rows, so the lone ones are given by number too.
    lone = {rest for text in shortest if len(rest := text.replace("a", "")) == 1}
    if lone:
        print("code points:", *(f"{ord(character):#06x}" for character in sorted(lone)))
    return f"on {len(differing):,} of {len(texts):,} texts: {', and '.join(lines[:_MOST_SHOWN])}"


def _describe(text: str, expected: list[str], other: list[str]) -> str:
    if len(text.replace("a", "")) > _MOST_QUOTED_CHARACTERS:  # it may still be a user's word
        return f"{len(text)} characters give {len(other)} tokens, not {len(expected)}"
    shown, got, wanted = map(_brief, (ascii(text), " ".join(other), " ".join(expected)))
    return f"{shown} gives [{got}], not [{wanted}]"


def _brief(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}... ({len(text)} characters)"


def shrink(text: str, differs: Callable[[str], bool]) -> str:
    """Shrink a text on which two tokenizers differ, until no single character can be removed.

    Then, to disguise a user's word, replace each letter or digit by ``a`` where they still differ.
    """
    size = max(len(text) // 2, 1)
    while size:
        before, at = text, 0
        while at < len(text):
            shorter = text[:at] + text[at + size :]
            text, at = (shorter, at) if shorter and differs(shorter) else (text, at + size)
        size = 1 if size == 1 and text != before else size // 2
    for at, character in enumerate(text):
        plainer = f"{text[:at]}a{text[at + 1 :]}"
        text = plainer if character.isalnum() and differs(plainer) else text
    return text
