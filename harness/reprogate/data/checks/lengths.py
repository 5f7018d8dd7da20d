"""Finding the texts that are too long for a model."""

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow
import pyarrow.compute as pc

from reprogate.data.checks.flagged import FlaggedRows
from reprogate.data.lists import marked
from reprogate.data.table import Progress
from reprogate.errors import UsageError
from reprogate.project.files import decode, read_bytes

CountTokens = Callable[[list[str]], list[int]]
_BATCH = 2048
_BYTES_A_CJK_CHARACTER = 2.5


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
