"""Training and serving must tokenize alike.

From https://github.com/dotnet/TorchSharp/issues/405, which weighs torchtext, BlingFire and ORT's
tokenizers. With one vocabulary they agree on plain text, and not on the rest. Each library is
compared with the first that is installed, Hugging Face's if that is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from reprogate import Cell, Fail, Skip, scenario
from reprogate_repros import wordpiece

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
    names = wordpiece.installed()
    if len(names) < 2:
        raise Skip(
            "needs two of tokenizers, onnxruntime-extensions, blingfire and torchtext. "
            "`reprogate repro` builds an environment."
        )
    cell.suspect("fails-on-clean-data")
    with cell.under_test():
        vocabulary = wordpiece.load_vocabulary(cell.tokenizer)
        opened = {name: wordpiece.OPENERS[name](vocabulary, cell.scratch) for name in names}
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


def _as_tokens(encode: wordpiece.Encode, tokens: Sequence[str]) -> _Tokenize:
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
