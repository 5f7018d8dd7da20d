"""Decoding a data file to the UTF-8 that pyarrow needs, and encoding rows back."""

import codecs
import re
from dataclasses import dataclass

import pyarrow

from reprogate.data.content import Content, stretches
from reprogate.data.limits import Unreadable, truncated
from reprogate.project.files import guess_encoding, unicode_encoding

_BOM_BYTES = {"utf-8-sig": 3, "utf-16": 2, "utf-32": 4}
_SAMPLE = 1 << 16
_CONTROLS = bytes([*range(9), *range(14, 27), 28, 29])
_PLAIN_FIRST_LINE = re.compile(rb"[^\0-\x08\x0a-\x1f]{8,}[\r\n]")
_MOST_CONTROLS = 0.1
_UTF8_BY_CHANCE = 0.25  # of very short lines in a double-byte encoding
_ASCII = b"text,label\n"


@dataclass(frozen=True)
class Text:
    """A file's content as UTF-8, and how it was saved."""

    data: Content
    encoding: str
    bom: bytes = b""
    guessed: bool = False

    def encode(self, data: bytes) -> bytes:
        """Convert UTF-8 bytes to this file's original encoding, with its BOM."""
        return self.bom + data.decode().encode(self.encoding, "replace")


def decode(raw: Content, named: str | None) -> Text:
    """Convert to UTF-8 from the BOM's encoding, else ``named``, else UTF-8, else a guess."""
    marked = unicode_encoding(raw[:4])
    bom = raw[: _BOM_BYTES.get(marked, 0)]
    body = raw[len(bom) :] if bom else raw
    # The byte order is kept, so that rows are saved again as they came.
    order = {b"\xef": "", b"\xff": "-le"}.get(bom[:1], "-be")
    encoding = marked.removesuffix("-sig") + order if bom else named and codecs.lookup(named).name
    if encoding in (None, "utf-8", "utf-8-sig") and _is_text(body) and _is_utf8(body):
        return Text(body, "utf-8", bom)
    body, guessed = bytes(body), encoding is None
    encoding = encoding or _guess(body)
    try:
        data = body.decode(encoding).encode()
    except UnicodeDecodeError as error:
        if (error.end == len(body) and len(body) > error.start + 1) or "trunc" in error.reason:
            raise truncated("it ends in the middle of a character") from None
        line = body[: error.start].decode(encoding).count("\n") + 1
        raise Unreadable(f"is not valid {encoding} at line {line}. Name its --encoding.") from None
    if not _is_text(data):
        raise _binary()
    return Text(data, encoding, bom, guessed)


def _guess(body: bytes) -> str:
    try:
        codecs.utf_8_decode(body, "strict", False)
        start = 0
    except UnicodeDecodeError as error:
        start = error.start
    line = body.count(b"\n", 0, start) + 1
    damaged = Unreadable(
        f"is UTF-8, except for the byte 0x{body[start]:02X} on line {line}, and any other encoding "
        "would garble its other lines. Correct that line, or name its --encoding."
    )
    if start and _has_utf8_lines(body):
        raise damaged
    # The sample begins near the first byte that is not UTF-8, which may be far into the file.
    start = max(0, start - _SAMPLE // 2) // 4 * 4
    encoding = guess_encoding(body[start : start + _SAMPLE])
    if encoding is None:
        raise _binary()
    if b"\0" not in body[:_SAMPLE] and _ASCII.decode(encoding, "replace") != _ASCII.decode():
        raise damaged
    return codecs.lookup(encoding).name


def _has_utf8_lines(body: bytes) -> bool:
    """Say whether more of its lines are UTF-8, beyond ASCII, than a legacy encoding's would be."""
    lines = [line for line in body.splitlines() if not line.isascii()]
    valid = sum("\ufffd" not in line.decode(errors="replace") for line in lines)
    return valid > len(lines) * _UTF8_BY_CHANCE


def _is_utf8(data: Content) -> bool:
    content = pyarrow.py_buffer(data)
    try:
        for start, end in stretches(data):
            offsets = pyarrow.py_buffer(bytes(8) + (end - start).to_bytes(8, "little"))
            buffers = [None, offsets, content[start:end]]
            # This checks in place, where decode() would copy the file.
            pyarrow.Array.from_buffers(pyarrow.large_string(), 1, buffers).validate(full=True)
    except pyarrow.ArrowInvalid:
        return False
    return True


def _is_text(data: Content) -> bool:
    """Say whether data is text: its first line has no control characters, or its start has few."""
    sample = data[:_SAMPLE]
    if _PLAIN_FIRST_LINE.match(sample):
        return True
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return controls <= max(_MOST_CONTROLS * len(sample), 4)


def _binary() -> Unreadable:
    return Unreadable(
        "is a binary file of no known kind. Save the data as CSV, TSV, JSON Lines, JSON, Parquet, "
        "xlsx or fastText; if it is text, name its --encoding."
    )
