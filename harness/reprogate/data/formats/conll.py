"""CoNLL: a token a line, in any number of columns, with a blank line after each sentence."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow
import pyarrow.compute as pc

from reprogate.data import limits
from reprogate.data.content import Content, Text
from reprogate.data.guess.header import names_in
from reprogate.data.lists import are_tags, grouped, marked, mask_of
from reprogate.data.options import ReadOptions
from reprogate.data.table import Edit, Progress, RowSource, Table

_DOCUMENT = "-DOCSTART-"
_LONGEST_SENTENCE = 150  # on average; longer runs of lines are a table with gaps
_CONLL_U_COLUMNS = 10
_COMMENT = re.compile(r"#\s*[\w .-]+ =|# \S+ \S+ \S+ \S+")
_MULTIWORD = r"^\d+[-.]\d+\t"  # CoNLL-U repeats these in the lines below them


def recognises(data: Content, options: ReadOptions) -> bool:
    lines = _sample(data)
    every, tabs = _layout(lines)
    width = _usual_width(every)
    rows = [row for row in every if len(row) == width]
    if options.separator is not None or width < 2 or len(rows) < 0.8 * len(every):
        return False
    if sum(" " in field.strip() for row in rows for field in row[:2]) > len(rows) / 10:
        return False
    breaks = sum(bool(a.strip()) and not b.strip() for a, b in itertools.pairwise(lines))
    has_header = names_in(rows[0], options) > 1
    tagged = any(map(are_tags, zip(*rows, strict=True)))
    if any(line.startswith(_DOCUMENT) for line in lines) or (tagged and (breaks or width == 2)):
        return not (has_header and width > 2 and breaks < 2)
    if has_header or _has_separators(rows, tabs):
        return False
    if options.task == "tokens":
        return breaks > 0
    return breaks > 1 and 2 < len(rows) / breaks < _LONGEST_SENTENCE


def _has_separators(rows: list[list[str]], tabs: bool) -> bool:
    """Say whether these are the rows of a CSV file, split at their spaces."""
    at_start = sum(bool(re.search(r"\w[,;|]\S", " ".join(row[:2]))) for row in rows)
    # A table whose texts have equally many words has its separator anywhere, but on every line.
    anywhere = sum(bool(re.search(r"\S[,;|]|[,;|]\S", " ".join(row))) for row in rows)
    return at_start > len(rows) / 2 or (not tabs and anywhere > 0.9 * len(rows))


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 1


def read(text: Text, options: ReadOptions, progress: Progress) -> Table:
    rows, tabs = _layout(_sample(text.data))
    width = _usual_width(rows)
    limits.check_columns(width)
    content = bytes(text.data)
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
    lines = pc.split_pattern(pyarrow.array([content], pyarrow.large_binary()), "\n").values
    lines = lines.view(pyarrow.large_string()).cast(pyarrow.string())
    trimmed = pc.ascii_trim_whitespace(lines)
    fields = pc.split_pattern(lines, "\t") if tabs else pc.ascii_split_whitespace(trimmed)
    ends = pc.or_(pc.equal(pc.binary_length(trimmed), 0), pc.starts_with(trimmed, _DOCUMENT))
    skipped = [
        at
        for at in marked(pc.starts_with(lines, "#")).to_pylist()
        if _is_comment(lines[at].as_py(), len(fields[at]), width, tabs)
    ]
    if options.skip_lines and options.skip_lines < len(lines):
        skipped += range(options.skip_lines)
    names = None
    if rows and options.header is not False and names_in(rows[0], options) > 1:
        names = rows[0]
        skipped += marked(pc.invert(ends))[:1].to_pylist()
    if width == _CONLL_U_COLUMNS:
        skipped += marked(pc.match_substring_regex(lines, _MULTIWORD)).to_pylist()
    is_token = pc.invert(ends)
    if skipped:
        is_token = pc.and_not(is_token, mask_of(pyarrow.array(skipped), len(lines)))
    at, fields = marked(is_token), fields.filter(is_token)
    sentence = pc.cumulative_sum(ends.cast(pyarrow.int32())).filter(is_token)
    starts = grouped(sentence)
    lists = {column: _column(fields, column, starts) for column in range(width)}
    columns = [pyarrow.chunked_array([pc.binary_join(each, " ")]) for each in lists.values()]
    source = _ConllSource(text, lines, at, starts, "\t" if tabs else " ", names)
    table = Table(names, columns, source, "conll", lists=lists, typed=True)
    wide = pc.list_value_length(fields)
    for token in marked(pc.greater(wide, width)).to_pylist():
        if any(each.strip() for each in fields[token].as_py()[width:]):
            row = pc.sum(pc.less_equal(starts, token)).as_py() - 1
            table.malformed[row] = limits.wrong_width(wide[token].as_py(), width)
    return table


def _sample(data: Content) -> list[str]:
    lines = re.split(r"\r\n?|\n", data[: 1 << 15].decode(errors="replace"))
    return lines[:-1] if len(data) > 1 << 15 else lines


def _layout(lines: Sequence[str]) -> tuple[list[list[str]], bool]:
    """Return the fields of the lines that hold tokens, and whether tabs separate them."""
    filled = [x for x in lines if x.strip() and not x.startswith((_DOCUMENT, "#"))]
    tabs = 2 * sum("\t" in line.strip() for line in filled) > len(filled)
    return [line.rstrip().split("\t") if tabs else line.split() for line in filled], tabs


def _is_comment(line: str, fields: int, width: int, tabs: bool) -> bool:
    """Tell a comment from a token that starts with #."""
    if tabs and "\t" in line:
        return fields != width and line.startswith("#\t")
    return (
        bool(_COMMENT.match(line))
        or (fields != width and line.startswith("# "))
        or (tabs and " " in line)
    )


def _column(fields: pyarrow.Array, column: int, starts: pyarrow.Array) -> pyarrow.Array:
    """Return each sentence's values in a column. A line that lacks one makes the list shorter."""
    present = pc.greater(pc.list_value_length(fields), column)
    values = pc.ascii_trim_whitespace(
        fields.values.take(pc.if_else(present, pc.add(fields.offsets[:-1], column), None))
    )
    if column:
        values = pc.if_else(pc.equal(pc.binary_length(values), 0), None, values)
    if not values.null_count:
        return pyarrow.ListArray.from_arrays(starts, values)
    kept = pc.cumulative_sum(pc.is_valid(values).cast(pyarrow.int32()))
    before = pyarrow.concat_arrays([pyarrow.array([0], pyarrow.int32()), kept])
    return pyarrow.ListArray.from_arrays(before.take(starts), values.drop_null())


@dataclass(frozen=True)
class _ConllSource(RowSource):
    text: Text
    all_lines: pyarrow.Array
    at: pyarrow.Array  # each token's line, from 0
    starts: pyarrow.Array  # each sentence's first token, and then the end
    separator: str
    names: list[str] | None

    def lines(self, rows: Sequence[int]) -> list[int]:
        return [self.at[self.starts[row].as_py()].as_py() + 1 for row in rows]

    def dump(self, rows: Sequence[int], edit: Edit | None = None) -> bytes:
        """Write whole sentences. Unless they are edited, what stands above each stays with it."""
        lines, at, starts = (each.to_pylist() for each in (self.all_lines, self.at, self.starts))
        written = [self.separator.join(self.names)] if self.names else []
        for row in rows:
            own = at[starts[row] : starts[row + 1]]
            if edit:
                written += [self._edit(row, lines[number], edit) for number in own]
            else:
                first = own[0] if self.names else 0
                above = at[starts[row] - 1] + 1 if row else first
                written += itertools.dropwhile(lambda x: not x.strip(), lines[above : own[-1] + 1])
            written.append("")
        return self.text.encode("".join(f"{line}\n" for line in written))

    def _edit(self, row: int, line: str, edit: Edit) -> str:
        fields = enumerate(line.split("\t") if self.separator == "\t" else line.split())
        return self.separator.join(edit(row, at, each).replace(" ", "_") for at, each in fields)
