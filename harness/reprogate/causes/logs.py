"""Reading a log of any size, in blocks, as text without its decoration."""

import codecs
import html
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from reprogate.errors import UsageError
from reprogate.project.files import unicode_encoding

_BLOCK = 1 << 20
_OVERLAP = 4096  # more than any signature spans, so none is cut in two
_MOST_CONTROLS = 0.03

_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1b|\\033|\^\[|␛|\ufffd)\[[0-?]{0,20}[@-~]")
_UNICODE_ESCAPE = re.compile(r"\\u(00[2-7][0-9a-fA-F]|201[89cdCD])")
# What CI, launchers, quoting and pytest put before each line, which would break a wrapped message.
_PREFIXES = re.compile(
    r"\n(?:[ \t]*+(?:\[?\d{4}-\d\d-\d\d[T ]\d\d:[\d:.,]++Z?\]?|\[?\d\d:\d\d:\d\d[\d.]*+\]?"
    r"|\[(?:rank|default)\d++\]:|\(\w++ pid=\d++\)|#\d++ [\d.]++|[\w-]{1,40} ++\| |E {3}|[>│])"
    r"){1,6}+ ?"
)
# Notebooks and rich show the source around a frame, with messages that were never raised.
_SOURCE_LINE = re.compile(
    r"""(?<=\n)[ \t"]*+(?:-++> |❱ )?\d++[ │]++(?:raise |assert |warnings\.|f?\\?["'])[^\n]*+"""
)


class Block(NamedTuple):
    first_line: int
    lines: list[str]


def read_blocks(stream: BinaryIO, name: str) -> Iterator[Block]:
    raw = stream.read(_BLOCK)
    decoder = codecs.getincrementaldecoder(unicode_encoding(raw))("replace")
    text = decoder.decode(raw)
    sample = text[:8192]
    if len(re.findall(r"[\0-\x06\x0e-\x1a]", sample)) > max(2, _MOST_CONTROLS * len(sample)):
        raise UsageError(f"{name} is binary, not a log. If it is compressed, unpack it first.")
    line, anything = 1, False
    while True:
        anything = anything or bool(text.strip())
        yield Block(line, _undecorated(text).split("\n"))
        raw = stream.read(_BLOCK)
        if not raw:
            break
        line += text.count("\n", 0, max(0, len(text) - _OVERLAP))
        text = text[-_OVERLAP:] + decoder.decode(raw)
    if not anything:
        raise UsageError(f"{name} is empty. Give it the error's text; for a pipe, add 2>&1.")


def _undecorated(text: str) -> str:
    """Strip colours, escapes, line prefixes and quoted source, keeping the number of lines."""
    if "\r" in text:  # alone it redraws a progress bar, unless it is the only line end there is
        text = text.replace("\r\n", "\n").replace("\r", " " if "\n" in text else "\n")
    if any(start in text for start in ("\x1b", "\\", "^[", "␛", "\ufffd")):
        text = _COLOUR.sub("", text)
    if "\\" in text:
        text = _UNICODE_ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
        text = text.replace('\\"', '"').replace("\\'", "'").replace('\\n",\n', "\n")
    if "&" in text:
        text = re.sub(r"&(?:#39|#x27|quot|lt|gt|amp);", lambda found: html.unescape(found[0]), text)
    if not text.isascii():
        for fancy, plain in zip("\u2018\u2019\u201c\u201d", "''\"\"", strict=True):
            text = text.replace(fancy, plain)
        text = text.replace("│\n", "\n")
    text = _PREFIXES.sub("\n", "\n" + text)
    return (_SOURCE_LINE.sub("", text) if "raise " in text or "assert " in text else text)[1:]
