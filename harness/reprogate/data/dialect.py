"""One way of writing delimited text, and how to take records apart under it.

One rule keeps rows from merging: a quote opens a quoted field only if that field is properly
closed, just before a separator or a line end. Any other quote is an ordinary character.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reprogate.data.content import Content

LINE_END = rb"(?:\r\n?|\n|\Z)"


@dataclass(frozen=True)
class Dialect:
    separator: bytes
    quote: bytes = b'"'  # empty where quoting is not in use
    backslash: bool = False  # a quote inside quotes is \" rather than ""
    spaced: bool = False  # a space follows every separator

    def records(
        self, data: Content, start: int, end: int | None = None
    ) -> Iterator[re.Match[bytes]]:
        """Yield the non-blank records that begin in a range. Group 1 omits the line end."""
        end = len(data) if end is None else end
        for record in self._record.finditer(data, start):
            if record.start() >= end:
                return
            if record[1].strip() or self.separator in record[1]:
                yield record

    def spelled_fields(self, record: bytes) -> list[bytes]:
        """Split a record into its fields, keeping their quotes."""
        if not self.quote or self.quote not in record:
            first, *others = record.split(self.separator)
            return [first, *((f.removeprefix(b" ") for f in others) if self.spaced else others)]
        return self._field.findall(self.separator + b" " * self.spaced + record)

    def fields(self, record: bytes) -> list[str]:
        return [self.value(field) for field in self.spelled_fields(record)]

    def value(self, field: bytes) -> str:
        if not self.is_quoted(field):
            return field.decode()
        if self.backslash:
            return re.sub(rb"\\([\\" + self.quote + rb"])", rb"\1", field[1:-1]).decode()
        return field[1:-1].replace(self.quote * 2, self.quote).decode()

    def is_quoted(self, field: bytes) -> bool:
        return bool(self.quote and field[:1] == self.quote and self.quoted.fullmatch(field))

    def spell(self, value: str, quoted: bool) -> bytes:
        """Write a value as a field, in quotes if asked or if it needs them."""
        field = value.encode()
        if not self.quote or not (
            quoted or any(c in field for c in (self.separator, b"\r", b"\n"))
        ):
            return field
        if self.backslash:
            field = field.replace(b"\\", b"\\\\").replace(self.quote, b"\\" + self.quote)
        else:
            field = field.replace(self.quote, self.quote * 2)
        return self.quote + field + self.quote

    def join(self, fields: Sequence[bytes]) -> bytes:
        return (self.separator + b" " * self.spaced).join(fields)

    def strict_until(self, data: Content, start: int, end: int) -> int:
        """Return the position of the first quote that opens a field and never closes, else ``end``.

        This skips from quote to quote, so it is far faster than reading records.
        """
        if not self.quote or data.find(self.quote, start, end) < 0:
            return end
        scanned = self._strict.match(data, start, end)
        assert scanned
        return scanned.end()

    @functools.cached_property
    def quoted(self) -> re.Pattern[bytes]:
        """Matches a quoted field that is properly closed."""
        quote, separator = re.escape(self.quote), re.escape(self.separator)
        if self.backslash:
            inside = rb"(?:[^%s\\]++|\\[\s\S])*+" % quote
        else:
            inside = rb"[^%s]*+(?:%s%s[^%s]*+)*+" % ((quote,) * 4)
        return re.compile(rb"%s%s%s(?=[%s\r\n]|\Z)" % (quote, inside, quote, separator))

    @functools.cached_property
    def _any_field(self) -> bytes:
        bare = rb"[^%s\r\n]*+" % re.escape(self.separator)
        return rb"(?:%s|%s)" % (self.quoted.pattern, bare) if self.quote else bare

    @functools.cached_property
    def _between(self) -> bytes:
        return re.escape(self.separator) + (rb" ?+" if self.spaced else b"")

    @functools.cached_property
    def _field(self) -> re.Pattern[bytes]:
        return re.compile(rb"%s(%s)" % (self._between, self._any_field))

    @functools.cached_property
    def _record(self) -> re.Pattern[bytes]:
        field = self._any_field
        return re.compile(rb"(%s(?:%s%s)*+)%s" % (field, self._between, field, LINE_END))

    @functools.cached_property
    def _strict(self) -> re.Pattern[bytes]:
        quote = re.escape(self.quote)
        inside_field = rb"[^%s\r\n]" % re.escape(self.separator)
        return re.compile(
            rb"[^%s]*+(?:(?:(?<!%s)%s|(?<=%s)%s)[^%s]*+)*+"
            % (quote, inside_field, self.quoted.pattern, inside_field, quote, quote)
        )
