"""The words of the code that ran. They are public, unless they are shaped like a secret."""

from __future__ import annotations

import contextlib
import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path

from reprogate.runtime.places import code_cells, is_library
from reprogate.runtime.redaction import hide_secret_shapes

WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+")
_SUFFIXES = {".py", ".pyc", ".ipynb", ".sh", ".cs", ".fs", ".r", ".js", ".java", ".jl", ".pl"}
_MOST_BYTES = 4 << 20
_MOST_FILES = 300
# Where a traceback or a warning names a file.
_NAMED = re.compile(r'File "([^"\n]+\.py)", line \d|(?m:^)(\S+\.py):\d+: |\) in (\S+\.cs):line \d')
_PROSE = re.compile(r'(?s)(?<![(=f])(?:""".*?"""|\'\'\'.*?\'\'\')|(?:^|\s)# [^\n]*')
# Letters and digits mixed, as the whole of a string: a password that nothing names as one.
_CODE_LIKE = re.compile(r"""(["'])(?=[^"'\s]*\d\d)(?=[^"'\s]*[A-Za-z])[^"'\s./_-]{8,}\1""")


def is_source(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES


def words_in(code: str) -> set[str]:
    """Return the words of a piece of code, in lower case."""
    code = _CODE_LIKE.sub("", hide_secret_shapes(code))
    unescaped = re.sub(r"\\[nrt]", " ", code)
    return set(WORD.findall(f"{code} {unescaped}".lower()))


def without_prose(code: str) -> str:
    """Take out a library's docstrings and comments. They are full of examples, and of no error."""
    return _PROSE.sub(" ", code)


def files_named(output: str) -> list[Path]:
    """List the source files in a program's tracebacks and warnings, the last first."""
    named = ("".join(groups) for groups in reversed(_NAMED.findall(output)))
    return list(map(Path, dict.fromkeys(named)))


def source_words(files: Iterable[Path], root: Path) -> set[str]:
    """Return the words of those of the files that are source code, and of their names."""
    words: set[str] = set()
    for file in list(dict.fromkeys(filter(is_source, files)))[:_MOST_FILES]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            name = importlib.util.source_from_cache(str(file)) if file.suffix == ".pyc" else file
            source = root / name
            words |= words_in(f"{_public_name(source, root)}\n{_code_of(source)}")
    return words


def _public_name(file: Path, root: Path) -> str:
    """The folders above a project or a library are the user's own."""
    if is_library(str(file)):
        return re.split(r"-packages/|/lib/python[\d.]*/", str(file))[-1]
    return str(file.relative_to(root)) if file.is_relative_to(root) else file.name


def _code_of(file: Path) -> str:
    if file.name.startswith("_sysconfigdata"):  # Python's record of where it was installed
        return ""
    if file.suffix == ".ipynb":  # its outputs are no code
        return "\n".join(code_cells(file).values())
    if not file.is_file():
        raise OSError
    with file.open(encoding="utf-8", errors="replace") as stream:
        code = stream.read(_MOST_BYTES)
    return without_prose(code) if is_library(str(file)) else code
