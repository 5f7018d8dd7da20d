"""Findings about texts: those that are too long for a model, and those that are repeated."""

import functools
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow
import pyarrow.compute as pc

from reprogate.api.tasks.base import JOIN
from reprogate.data.checks.flagged import FlaggedRows
from reprogate.data.lists import flat, marked
from reprogate.data.table import Progress
from reprogate.errors import UsageError
from reprogate.project.files import decode, read_bytes
from reprogate.text import counted

CountTokens = Callable[[list[str]], list[int]]
_BATCH = 2048
_BYTES_A_CJK_CHARACTER = 2.5
_ENOUGH_TO_LEAK = 0.02
# Hashing copies the texts, so they are hashed in parts. Dividing by key keeps repeats together.
_MOST_PARTS, _ROWS_A_PART = 64, 16_000
_KEYS_A_PART = 200_000
_MIX = 0x1E3779B97F4A7C15  # odd, so that multiplying by it loses nothing


def load_tokenizer(path: Path) -> CountTokens:
    """Load a Hugging Face ``tokenizer.json``, or its folder. Nothing is downloaded."""
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise UsageError(
            "--tokenizer needs the tokenizers package: pip install tokenizers"
        ) from None
    file = path / "tokenizer.json" if path.is_dir() else path
    if not file.exists():
        raise UsageError(
            f"{file} does not exist. Give --tokenizer a tokenizer.json on this machine."
        )
    content = read_bytes(file, "the tokenizer")
    try:
        # A saved tokenizer often truncates or pads, which would hide the real lengths.
        settings = json.loads(decode(content)) | {"truncation": None, "padding": None}
        loaded = Tokenizer.from_str(json.dumps(settings))
        tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
    except Exception as error:  # tokenizers raises bare Exception
        raise UsageError(f"{file} is not a Hugging Face tokenizer.json: {error}") from None

    def count(texts: list[str]) -> list[int]:
        try:
            return [len(encoding.ids) for encoding in tokenizer.encode_batch(texts)]
        except Exception as error:
            raise UsageError(f"the tokenizer {file} cannot encode these texts: {error}") from None

    return count


def length_findings(
    columns: list[pyarrow.ChunkedArray], limit: int, count: CountTokens | None, progress: Progress
) -> Iterator[FlaggedRows]:
    rows: list[int] = []
    longest = 0
    # A text has no more words than bytes, so without a tokenizer most need no counting.
    sizes = functools.reduce(pc.add, map(pc.binary_length, columns))  # a pair counts as one text
    candidates = pc.is_valid(sizes) if count else pc.greater(sizes, limit)
    indexes, parts = marked(candidates), [column.filter(candidates) for column in columns]
    some = pc.binary_join_element_wise(*parts, " ") if len(parts) > 1 else parts[0]
    for start in range(0, len(some), _BATCH):
        batch = some.slice(start, _BATCH)
        lengths = pyarrow.array(count(batch.to_pylist())) if count else _estimate(batch)
        rows += indexes.slice(start).take(marked(pc.greater(lengths, limit))).to_pylist()
        longest = max(longest, pc.max(lengths).as_py())
        progress(start / len(some))
    if rows:
        unit = "tokens" if count else "words"
        message = f"the text has more than {limit:,} {unit}; the longest has {longest:,}"
        yield FlaggedRows("long-text", pyarrow.array(rows), message)


def _estimate(texts: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    """Count words, or characters in scripts that are written without spaces."""
    words = pc.list_value_length(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts)))
    characters = pc.utf8_length(texts)
    wide = pc.greater(pc.binary_length(texts), pc.multiply(characters, _BYTES_A_CJK_CHARACTER))
    return pc.if_else(
        pc.and_(wide, pc.greater(characters, pc.multiply(words, 20))), characters, words
    )


def repeat_findings(
    columns: list[pyarrow.ChunkedArray], labels: pyarrow.Array, usable: pyarrow.ChunkedArray
) -> Iterator[FlaggedRows]:
    """``columns`` holds the rows' one or two texts."""
    total = pc.sum(usable).as_py() or 1
    # Hashing every text is slow, and few of them can be another's twin.
    with ThreadPoolExecutor(2) as threads:
        keys = functools.reduce(pc.add, (_fingerprints(each, threads) for each in columns))
        mask = pc.and_(_recurs(keys, threads), usable)
    if len(columns) == 1:
        yield from _repeats(columns[0], keys, labels, mask, total)
        return
    first, second = (column.filter(mask) for column in columns)
    rows = marked(mask)
    own = labels.take(rows)
    joined = pc.binary_join_element_wise(first, second, JOIN)
    for found in (
        *_repeats(joined, keys.take(rows), own, pc.is_valid(joined), total),
        _reversed(first, second, own),
    ):
        yield replace(found, rows=rows.take(found.rows))


def _fingerprints(texts: pyarrow.ChunkedArray, threads: Executor) -> pyarrow.Array:
    """Return a number for each text, from its length and its two ends. Equal texts share one."""

    def of_chunk(chunk: pyarrow.Array) -> pyarrow.Array:
        raw = (pc.fill_null(chunk, "") if chunk.null_count else chunk).cast(pyarrow.binary())
        ends = pc.binary_slice(raw, 0, 16), pc.binary_slice(raw, -8, 1 << 30), b" " * 24
        joined = pc.binary_slice(pc.binary_join_element_wise(*ends, b""), 0, 24)
        words = pyarrow.Array.from_buffers(
            pyarrow.int64(), 3 * len(raw), [None, joined.buffers()[2]]
        )
        triples, number = pyarrow.FixedSizeListArray.from_arrays(words, 3), pc.binary_length(raw)
        for at in range(3):
            number = pc.multiply(pc.add(number, pc.list_element(triples, at)), _MIX)
        return number

    return pyarrow.concat_arrays([*threads.map(of_chunk, filter(len, texts.chunks))])


def _parts(keys: pyarrow.Array, count: int) -> pyarrow.Array:
    """Return the number of each key's part. ``count`` is a power of two."""
    return pc.bit_wise_and(pc.shift_right(keys, 48), count - 1)


def _recurs(keys: pyarrow.Array, threads: Executor) -> pyarrow.Array:
    """Mark the numbers that occur more than once. Small hash tables are faster than one large."""
    bits = (len(keys) // _KEYS_A_PART).bit_length()
    parts = _parts(keys, 2**bits).cast("uint16")

    def repeated(part: int) -> pyarrow.Array:
        counts = pc.value_counts(keys.filter(pc.equal(parts, pyarrow.scalar(part, "uint16"))))
        return counts.field("values").filter(pc.greater(counts.field("counts"), 1))

    return pc.is_in(keys, pyarrow.concat_arrays([*threads.map(repeated, range(2**bits))]))


def _repeats(
    texts: pyarrow.ChunkedArray,
    keys: pyarrow.Array,
    labels: pyarrow.Array,
    usable: pyarrow.ChunkedArray,
    total: int,
) -> Iterator[FlaggedRows]:
    parts = min(_MOST_PARTS, 2 ** ((pc.sum(usable).as_py() or 0) // _ROWS_A_PART).bit_length())
    part_of_row = pc.if_else(usable, _parts(keys, parts).cast("int8"), pyarrow.scalar(-1, "int8"))
    none = pyarrow.array([], pyarrow.int64())

    def search(part: int) -> tuple[pyarrow.Array, pyarrow.Array, int]:
        mask = pc.equal(part_of_row, pyarrow.scalar(part, "int8"))
        encoded = texts.filter(mask).dictionary_encode()
        if not len(encoded) or len(encoded.chunks[-1].dictionary) == len(encoded):
            return none, none, 0
        codes = pyarrow.concat_arrays([chunk.indices for chunk in encoded.chunks])
        first = pc.index_in(codes, value_set=codes)  # where in this part each text first occurs
        rows = marked(mask)
        theirs = labels.take(rows)
        disputed = pc.unique(first.filter(pc.not_equal(theirs, theirs.take(first))))
        again = pc.not_equal(rows, rows.take(first))
        return rows.filter(again), rows.filter(pc.is_in(first, disputed)), len(disputed)

    with ThreadPoolExecutor(2) as threads:
        repeats, conflicts, disputes = zip(*threads.map(search, range(parts)), strict=True)
    texts_in_conflict = sum(disputes)
    if texts_in_conflict:
        message = f"{counted(texts_in_conflict, 'text')} with more than one label"
        yield FlaggedRows("conflicting-labels", pyarrow.concat_arrays(conflicts).sort(), message)
    share = sum(map(len, repeats)) / total
    if share >= _ENOUGH_TO_LEAK:
        message = f"{share:.1%} of the usable rows repeat an earlier text, so a random split leaks"
        yield FlaggedRows("duplicate-text", pyarrow.concat_arrays(repeats).sort(), message)


def _reversed(
    first: pyarrow.ChunkedArray, second: pyarrow.ChunkedArray, labels: pyarrow.Array
) -> FlaggedRows:
    """Find the pairs that are also there the other way round, with another label."""
    orders = ((first, second), (second, first))
    forward, backward = (pc.binary_join_element_wise(*pair, JOIN) for pair in orders)
    twin = flat(pc.index_in(backward, value_set=forward))
    differs = pc.and_(pc.not_equal(labels, labels.take(twin)), pc.not_equal(first, second))
    message = "the same two texts occur in the other order, with another label"
    return FlaggedRows("reversed-pair", marked(differs), message)
