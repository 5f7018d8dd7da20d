"""Turning bytes into text. No other module works out an encoding."""

import json


def unicode_encoding(start: bytes) -> str:
    """Name the form of Unicode that a file's first bytes show: UTF-8, unless 16 or 32."""
    return json.detect_encoding(start)


def decode(raw: bytes, errors: str = "strict") -> str:
    """Decode a file that must be Unicode. Windows tools add a BOM, or save as UTF-16."""
    return raw.decode(unicode_encoding(raw), errors)


def guess_encoding(sample: bytes) -> str | None:
    """Guess the encoding of a data file, which may be a legacy one. ``None`` means binary."""
    import chardet  # with its models, a tenth of a second

    return chardet.detect(sample)["encoding"]
