"""Reading the user's ``--tokenizer``."""

import json
import re
from pathlib import Path

from reprogate.errors import UsageError
from reprogate.project.files import decode, read_bytes

_ADVICE = "Give a BERT-style tokenizer.json or vocab.txt."


def read_tokenizer(path: Path | None) -> str | None:
    """Read a WordPiece ``tokenizer.json`` as it is, or a ``vocab.txt`` as one token a line."""
    if path is None:
        return None
    if path.is_dir():
        path /= "tokenizer.json" if (path / "tokenizer.json").exists() else "vocab.txt"
    raw = read_bytes(path, "tokenizer")
    try:
        text = decode(raw)
        if not text.lstrip().startswith("{"):
            text = re.sub(r"[ \t]*(?:\r\n?|\n|\Z)", "\n", text).rstrip("\n")
            if "[UNK]" in text.split("\n"):
                return text
            raise UsageError(f"tokenizer {path} has no line [UNK]. {_ADVICE}")
        model = json.loads(text)["model"]
        if "max_input_chars_per_word" in model and model["unk_token"] in model["vocab"]:
            return text.lstrip()
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(f"tokenizer {path} is damaged, or no tokenizer. {_ADVICE}") from None
    raise UsageError(f"tokenizer {path} is not WordPiece, which the libraries share. {_ADVICE}")
