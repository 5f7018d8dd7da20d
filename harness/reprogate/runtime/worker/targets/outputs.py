"""Reading what the user's program gives back: its predictions, or the accuracy that it prints.

An output in another shape than declared is a failure that shows its first line and names the key.
"""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from reprogate.api.stops import Fail
from reprogate.api.tasks.predictions import read_number
from reprogate.runtime.worker.targets.input_files import FASTTEXT_MARK, fasttext_label

_NPY_MAGIC = b"\x93NUMPY"
_LONGEST_SHOWN = 120
# A program may catch its own error, print it, and exit 0 with no score.
_WORTH_SHOWING = re.compile(r"(?i)\bacc(?:uracy)?(?![a-z])|score|error|exception")


@dataclass(frozen=True)
class PredictionFile:
    """The bytes of a program's predictions, with how they were declared."""

    content: bytes
    format: str
    column: str | int | list[str] | None
    classes: Sequence[str]  # in the order of a row of scores
    one_class: bool = True  # if false, a line may hold several labels, or none

    def read(self) -> list[Any]:
        """Return a label, a number or a list of scores for each row."""
        readers = {"json": self._json, "jsonl": self._jsonl, "lines": self._lines, "npy": self._npy}
        readers["conll"] = self._conll
        return readers.get(self.format, self._table)()

    @property
    def lines(self) -> list[str]:
        return [line.decode("utf-8-sig", "replace") for line in self.content.splitlines()]

    def first_line(self) -> str:
        line = next((line for line in self.lines if line.strip()), None)
        if line is None:
            return "it is empty"
        if len(line) > _LONGEST_SHOWN:  # half of a word would pass for a private one
            line = re.sub(r"\w+$", "", line[:_LONGEST_SHOWN])
        return f"its first line is {line!r}"

    def likely_format(self) -> str:
        first = next((line.strip() for line in self.lines if line.strip()), "")
        if self.content.startswith(_NPY_MAGIC):
            return "npy"
        if first.startswith(("[", "{")):
            with contextlib.suppress(ValueError, RecursionError):
                json.loads(self.content)
                return "json"
            return "jsonl" if first.endswith(("]", "}")) else "json"
        return "tsv" if "\t" in first else "csv" if "," in first else "lines"

    def _refuse(self, summary: str, advice: str = "") -> NoReturn:
        likely = self.likely_format()
        if likely != self.format:
            advice = f'Set `predictions_format = "{likely}"`'
        advice = advice or "Check `predictions` and `predictions_format`"
        raise Fail(f"the predictions {summary}", f"{self.first_line()}. {advice}") from None

    def _json(self) -> list[Any]:
        try:
            values = json.loads(self.content)
        except (ValueError, RecursionError) as error:
            self._refuse("are not valid JSON", f"{error}. Check `predictions_format`")
        if isinstance(values, dict) and isinstance(self.column, str):
            values = self._pick(values)  # one array among others, or one of pandas' columns
            return list(values.values()) if isinstance(values, dict) else self._array(values)
        return [self._pick(each) for each in self._array(values)]

    def _array(self, values: object) -> list[Any]:
        if not isinstance(values, list):
            self._refuse("are not a JSON array", "Name the array's key in `predictions_column`")
        return values

    def _jsonl(self) -> list[Any]:
        try:
            values = [json.loads(line) for line in self.lines if line.strip()]
        except (ValueError, RecursionError):
            self._refuse("are not valid JSON Lines")
        return [self._pick(each) for each in values]

    def _npy(self) -> list[Any]:
        import numpy

        if not self.content.startswith(_NPY_MAGIC):
            self._refuse("are not a NumPy array")
        try:  # an array of strings from pandas is pickled, by the program that has just run
            return list(numpy.load(io.BytesIO(self.content), allow_pickle=True).tolist())
        except (ValueError, TypeError, EOFError):
            self._refuse("are not an array with a row for each text")

    def _conll(self) -> list[Any]:
        """Take each sentence's tags from the last column, or the declared one."""
        column = self.column if isinstance(self.column, int) else -1
        groups = itertools.groupby(map(str.split, self.lines), bool)
        with contextlib.suppress(IndexError):
            return [[fields[column] for fields in lines] for filled, lines in groups if filled]
        return self._refuse(f"have no column {column}", "Set `predictions_column`")

    def _several(self, line: str) -> object:
        if FASTTEXT_MARK in line:  # each label may have its probability after it
            return [self._line(word) for word in line.split() if word.startswith(FASTTEXT_MARK)]
        words = re.split(r"[\s,]+", line.strip("[] "))
        numbers = [read_number(word) for word in words]
        if None in numbers:
            return line
        return [
            number if "." in word else self._value(word) for word, number in zip(words, numbers)
        ]

    def _lines(self) -> list[Any]:
        if not self.one_class:
            return [self._several(line.strip()) for line in self.lines]
        values = [self._line(line.strip()) for line in self.lines if line.strip()]
        words = [each for each in values if isinstance(each, str)]
        if words and words[0] not in self.classes and self.likely_format() != "lines":
            self._refuse("are not one label a line")
        return values

    def _line(self, line: str) -> object:
        if line.startswith(FASTTEXT_MARK) and line not in self.classes:
            word = line.split()[0]  # a probability may follow
            names = (name for name in self.classes if fasttext_label(name) == word)
            return next(names, word[len(FASTTEXT_MARK) :])
        scores = [read_number(word) for word in re.split(r"[\s,]+", line.strip("[] "))]
        return scores if len(scores) > 1 and None not in scores else self._value(line)

    def _table(self) -> list[Any]:
        text = io.StringIO(self.content.decode("utf-8-sig", "replace"), newline="")
        separator = "\t" if self.format == "tsv" else ","
        csv.field_size_limit(max(len(self.content), csv.field_size_limit()))
        try:
            rows = [row for row in csv.reader(text, delimiter=separator) if row]
        except csv.Error:
            self._refuse("are not a table")
        if not rows:
            return []
        first = [cell.strip() for cell in rows[0]]
        if isinstance(self.column, (str, list)):
            records: list[Any] = [dict(zip(first, row)) for row in rows[1:]]
        elif self.column is None and self.classes and set(self.classes) <= set(first):
            # There is a column for each class.
            records = [[dict(zip(first, row)).get(c, "") for c in self.classes] for row in rows[1:]]
        else:
            records = rows[1:] if self._is_header(first) else rows
        values: list[Any] = []
        for picked in map(self._pick, records):
            if isinstance(picked, list):
                values.append([read_number(cell) for cell in picked])
            else:
                values.append(self._value(picked.strip()))
        if self.column is None and len(first) == 1 and self.likely_format() == "lines":
            return [self._value(row[0].strip()) for row in records]
        if any(isinstance(each, list) and None in each for each in values):
            self._refuse("have several columns", "Name the right one in `predictions_column`")
        return values

    def _is_header(self, row: list[str]) -> bool:
        cells = [row[self.column]] if isinstance(self.column, int) and row[self.column :] else row
        words = list(cells)
        if not self.one_class:
            words += re.split(r"[\s,;|'\"\[\]]+", " ".join(cells))
        return any(cells) and all(w not in self.classes and read_number(w) is None for w in words)

    def _pick(self, record: Any) -> Any:
        """Take the declared column, or columns, from one row."""
        column = self.column
        if column is None and not isinstance(record, dict):
            return record
        if column is None:
            if len(record) != 1:
                self._refuse("have several columns", "Name the right one in `predictions_column`")
            return next(iter(record.values()))
        with contextlib.suppress(LookupError, TypeError):
            if isinstance(column, list):
                return [record[name] for name in column]
            if not isinstance(record, str):
                return record[column]
        choices = f" to one of {', '.join(record)[:200]}" if isinstance(record, dict) else ""
        return self._refuse(f"have no column {column!r}", f"Set `predictions_column`{choices}")

    def _value(self, cell: str) -> object:
        """Keep a label as it is written, and read anything else as a number if it is one."""
        number = None if cell in self.classes else read_number(cell)
        if number is None or not math.isfinite(number):
            return cell
        return int(number) if number.is_integer() else number


def read_accuracy(pattern: str, output: str) -> float:
    """Return the last score that the pattern finds, as a fraction."""
    found = [match for match in re.finditer(pattern, output, re.MULTILINE) if match[1]]
    if not found:
        lines = [line.strip() for line in output.splitlines() if line.strip()]
        near = [line for line in lines if _WORTH_SHOWING.search(line)][-1:] or lines[:1]
        seen = f"it printed {near[0][:_LONGEST_SHOWN]!r}" if near else "it printed nothing"
        raise Fail("the output has no accuracy", f"{seen}. Make `accuracy` match its score")
    written = found[-1][1].strip()
    number = read_number(written.rstrip("%. "))
    percent = written.endswith("%") or output[found[-1].end(1) :].lstrip(" ").startswith("%")
    if number is not None and (percent or number > 1):
        number /= 100
    if number is None or not 0 <= number <= 1:
        printed = found[-1][0][:_LONGEST_SHOWN]
        detail = f"it printed {printed!r}. Make the group of `accuracy` the score"
        raise Fail("the output has no accuracy from 0 to 1, or in percent", detail)
    return number
