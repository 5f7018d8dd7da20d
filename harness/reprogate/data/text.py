"""A text file as the UTF-8 that pyarrow needs, and its rows in the file's own encoding again."""

import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reprogate.data.content import Content, pieces, spill_bytes
from reprogate.data.limits import Unreadable, truncated
from reprogate.data.table import BOM_CODECS, Edit
from reprogate.project.files import unicode_encoding

_UTF8_BY_CHANCE = 0.25  # of very short lines in a double-byte encoding


@dataclass(frozen=True)
class Text:
    """A file's content as UTF-8, and how it was saved."""

    data: Content
    encoding: str
    guessed: bool = False

    def encode(self, data: bytes) -> bytes:
        """Convert UTF-8 bytes to this file's original encoding."""
        return data.decode().encode(self.encoding, "replace")


def decode(raw: Content, named: str | None) -> Text:
    """Convert to UTF-8 from ``named``, else from the form of Unicode shown, else from a guess."""
    shown = unicode_encoding(raw[:4])
    if named:
        encoding = codecs.lookup(named).name
        # "utf-8" and "utf-16-le" are also said of files that start with a BOM.
        if shown.startswith(encoding) or encoding.startswith(shown):
            encoding = shown
        return Text(_converted(raw, encoding), encoding)
    if shown in BOM_CODECS:
        return Text(_converted(raw, shown), shown)
    if shown == "utf-8" and _is_utf8(raw):
        return Text(raw, shown)
    encoding = _guess(bytes(raw))
    return Text(_converted(raw, encoding), encoding, guessed=True)


def _is_utf8(raw: Content) -> bool:
    try:
        for _ in codecs.iterdecode(pieces(raw), "utf-8"):
            pass
    except UnicodeError:
        return False
    return True


def _converted(raw: Content, encoding: str) -> Content:
    try:
        return spill_bytes(map(str.encode, codecs.iterdecode(pieces(raw), encoding)))
    except UnicodeError as error:
        if "truncated" in str(error) or "end of data" in str(error):
            raise truncated("it ends in the middle of a character") from None
        line = str(raw, encoding, "replace").partition("\ufffd")[0].count("\n") + 1
        raise Unreadable(f"is not valid {encoding} at line {line}. Name its --encoding.") from None


def _guess(raw: bytes) -> str:
    import chardet  # with its models, a tenth of a second

    _refuse_damaged_utf8(raw)
    # With the code pages of DOS among them, a cp1252 file with one pound sign is taken for cp437.
    era = chardet.EncodingEra
    in_use = era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC
    encoding = chardet.detect(raw, encoding_era=in_use, max_bytes=len(raw))["encoding"]
    if encoding is None:
        raise Unreadable(
            "is a binary file of no known kind. Save the data as CSV, TSV, JSON Lines, JSON, "
            "Parquet, xlsx or fastText; if it is text, name its --encoding."
        )
    return codecs.lookup(encoding).name


def _refuse_damaged_utf8(raw: bytes) -> None:
    """Refuse UTF-8 with a few foreign bytes, since any guess would garble its valid lines."""
    valid, problems = 0, []
    for number, line in enumerate(raw.splitlines(), 1):
        try:
            valid += not line.decode().isascii()
        except UnicodeDecodeError as error:
            problems.append((line[error.start], number))
    if problems and valid > (valid + len(problems)) * _UTF8_BY_CHANCE:
        byte, number = problems[0]
        raise Unreadable(
            f"is UTF-8, except for the byte 0x{byte:02X} on line {number}, and any other encoding "
            "would garble its other lines. Correct that line, or name its --encoding."
        )


def numbered_lines(text: Text) -> dict[int, str]:
    """Return the lines that are not blank, by their numbers."""
    numbered = enumerate(bytes(text.data).splitlines(), 1)
    return {number: line.decode() for number, line in numbered if line.strip()}


@dataclass(frozen=True)
class LineSource:
    """The source of a format that has one row a line, below any header."""

    text: Text
    numbers: list[int]
    written: list[str]
    rewrite: Callable[[int, str, Edit], str]  # gives a row's line with its values edited
    header: Callable[[Edit | None], str] = lambda edit: ""

    def lines(self, rows: Sequence[int]) -> list[int]:
        return [self.numbers[row] for row in rows]

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        lines = (self.rewrite(r, self.written[r], edit) if edit else self.written[r] for r in rows)
        return self.text.encode(
            (self.header(edit) + "".join(f"{line}\n" for line in lines)).encode()
        )
