"""One ONNX file in ONNX Runtime: loading it, and finding out by experiment how to feed it."""

from __future__ import annotations

import functools
import itertools
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray

from reprogate import Unjudged
from reprogate_repros.exported.folder import UNREADABLE, check_file
from reprogate_repros.exported.problems import InferenceError, Unusable

# ORT's training builds import torch through this package, which would cost seconds.
_blocked = sys.modules.setdefault("onnxruntime.training", None) is None  # type: ignore[arg-type]
import onnxruntime  # noqa: E402

if _blocked:
    del sys.modules["onnxruntime.training"]

RUNTIME_VERSION = onnxruntime.__version__
Array = NDArray[Any]
Feed = Mapping[str, Array]  # by role, each of rows by tokens
IDS, MASK, TYPES, POSITIONS, LENGTHS = "ids", "mask", "types", "positions", "lengths"
_ROLE_NAMES = {
    "mask|att": MASK,
    "type|seg": TYPES,
    "pos": POSITIONS,
    "len": LENGTHS,
    r"ids|token|text|word|^src|^x$|^inputs?$": IDS,
}
_TYPES = {"float": "float32", "double": "float64"}
_BEYOND_ANY_TABLE = 2**21
_MOST_TYPES = 16
_USUAL_ROWS, _USUAL_LENGTH = 2, 12
_CUDA = "CUDAExecutionProvider"


def element_type(tensor: Any) -> str:
    name = tensor.type.removeprefix("tensor(").removesuffix(")")
    return str(_TYPES.get(name, name))


class Session:
    """``named`` has each input's role by its name, and ``roles`` by what the graph does with it."""

    def __init__(self, file: Path, device: str, threads: int) -> None:
        check_file(file)
        self._file, self._threads = file, threads
        self._session = self.open(device)
        # A GPU reads past the end of a table without an error, so limits are found on the CPU.
        self.on_cpu = self._session if device == "cpu" else self.open("cpu")
        self.inputs = {each.name: each for each in self._session.get_inputs()}
        self.outputs = {each.name: each for each in self._session.get_outputs()}
        self.named = self._roles_by_name()
        self.roles = self.named
        self._plain = self._find_working_feed()
        self.size: tuple[int, int] = self._plain[IDS].shape  # rows and tokens known to work
        self._tables = {name: self._table_rows(role) for name, role in self.named.items()}
        self.roles = self._roles_by_use()

    def open(self, device: str, optimised: bool = True) -> Any:
        """Load the file. ONNX Runtime's optimiser would remove any dropout."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 4
        if not optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        gpu = [(_CUDA, {"device_id": device.partition(":")[2]})] if device != "cpu" else []
        if gpu and hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()
        try:
            session = onnxruntime.InferenceSession(
                self._file, options, [*gpu, "CPUExecutionProvider"]
            )
        except Exception as error:
            raise self._not_loaded(str(InferenceError(error))) from None
        if gpu and _CUDA not in session.get_providers():
            raise Unusable("silent-cpu-fallback", f"asked for {device}, it would run on the CPU")
        session.disable_fallback()
        return session

    def call(self, feed: Feed, session: Any = None) -> dict[str, Any]:
        """Run the model, and return its outputs by name. ``InferenceError`` carries its error."""
        given = {
            name: feed[role].astype(element_type(self.inputs[name]))
            for name, role in self.roles.items()
        }
        try:
            return dict(zip(self.outputs, (session or self._session).run(None, given)))
        except Exception as error:
            raise InferenceError(error) from None

    def table(self, role: str) -> int | None:
        """Return the number of rows in the table that an input indexes, if it indexes one."""
        return next((self._tables[name] for name, r in self.roles.items() if r == role), None)

    def failure(self, rows: int, length: int) -> str | None:
        """Say why a batch of this size does not work, if it does not."""
        return self._failure(_constant(rows, length, int(self._plain[MASK][0, 0])))

    def declared_size(self, axis: int) -> int | None:
        sizes = (each.shape[axis] for each in self.inputs.values() if len(each.shape) > axis)
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)

    def _failure(self, feed: Feed) -> str | None:
        rows, length = feed[IDS].shape
        try:
            outputs = self.call(feed, self.on_cpu).values()
        except InferenceError as crash:
            return str(crash)
        firsts = [each.shape[0] for each in outputs if getattr(each, "ndim", 0)]
        if firsts and rows > 1 and not {rows, rows * length}.intersection(firsts):
            return f"it answers for {firsts[0]} rows"
        return None

    def _not_loaded(self, said: str) -> Unusable:
        said = re.sub(r"Load model from .*?(failed:|\.onnx )", "", said)
        said = said.replace(f"{self._file.parent}/", "")
        if re.search(r"IR version|[Oo]pset|domain_version", said):
            summary = "its IR version or opset is too new for this ONNX Runtime"
            return Unusable("model-version-unsupported", summary, f"{RUNTIME_VERSION}: {said}")
        if re.search(r"(?i)external|file_size|No such file|GetFileLength|open file|ReadFile", said):
            for data in self._file.parent.glob(f"{self._file.stem}*data*"):
                check_file(data)
            fix = "Copy the whole data file beside the model, and do not rename it."
            return Unusable(UNREADABLE, "its external data is missing or cut short", said, fix)
        if re.search(r"(?i)protobuf|have a graph", said):
            return Unusable(UNREADABLE, "it is damaged, or is no ONNX model", said)
        return Unusable("model-does-not-load", "ONNX Runtime cannot load it", said)

    def _roles_by_name(self) -> dict[str, str]:
        roles: dict[str, str] = {}
        for name, tensor in self.inputs.items():
            if re.fullmatch(r"labels?|targets?", name):
                fix = "Export the model without `labels`: nobody has them when predicting."
                raise Unusable("input-mismatch", f"it needs the input {name!r}", fix=fix)
            role = next(
                (r for words, r in _ROLE_NAMES.items() if re.search(words, name.lower())), ""
            )
            fits = len(tensor.shape) in (0, 1 if role == LENGTHS else 2)
            if not fits or (role and role in roles.values()) or "string" in tensor.type:
                raise Unjudged(
                    f"{self._file.name} takes {name}, {element_type(tensor)}{tensor.shape}. Only "
                    "token ids, a mask, token types, positions and lengths can be fed"
                )
            roles[name] = role
        # An exporter's own names, such as input.1, say nothing: take the usual order.
        free = (role for role in (IDS, MASK, TYPES) if role not in roles.values())
        roles = {name: role or next(free, "") for name, role in roles.items()}
        if "" in roles.values():
            raise Unjudged(f"{self._file.name} takes {', '.join(roles)}. Name what each is for")
        if IDS not in roles.values():
            raise Unusable("frozen-by-tracing", "it has no input for token ids", ", ".join(roles))
        return roles

    def _find_working_feed(self) -> Feed:
        """Find a size of batch that runs. Tracing may have fixed one that it does not declare."""
        fixed_rows, fixed_length = self.declared_size(0), self.declared_size(1)
        counts = [fixed_rows] if fixed_rows else [_USUAL_ROWS, 1, *range(3, 9), 16, 32]
        lengths = [fixed_length] if fixed_length else [_USUAL_LENGTH, *range(2, 130), 256, 384, 512]
        # A mask of ones is out of range for token types, if the two are swapped.
        for length, rows, mask in itertools.product(lengths, counts, (1, 0)):
            feed = _constant(rows, length, mask)
            if not self._failure(feed):
                return feed
        said = self._failure(_constant(counts[0], lengths[0], 1))
        raise Unusable("model-crashes", "it fails on a batch of any size", str(said))

    def _table_rows(self, role: str) -> int | None:
        @functools.cache
        def refusal(value: int) -> str | None:
            changed = self._plain[role].copy()
            changed.flat[0] = value
            return self._failure({**self._plain, role: changed})

        said = None if role == LENGTHS else refusal(_BEYOND_ANY_TABLE)
        if said is None:
            return None
        if told := re.search(r"inclusive range \[-(\d+),", said):
            return int(told[1])
        fits, fails = 0, _BEYOND_ANY_TABLE
        while fails - fits > 1:
            middle = (fits + fails) // 2
            fits, fails = (fits, middle) if refusal(middle) else (middle, fails)
        return fails

    def _roles_by_use(self) -> dict[str, str]:
        """Token ids index the largest table, token types a tiny one, and a mask none."""
        names = {role: name for name, role in self.named.items()}

        def rows(role: str) -> int:
            return self._tables.get(names.get(role, "")) or 0

        largest = max((IDS, MASK, TYPES), key=rows)
        if rows(IDS) <= _MOST_TYPES < rows(largest):
            names[IDS], names[largest] = names[largest], names[IDS]
        if TYPES in names and not rows(TYPES) and 0 < rows(MASK) <= _MOST_TYPES:
            names[MASK], names[TYPES] = names[TYPES], names[MASK]
        return {name: role for role, name in names.items()}


def make_feed(ids: Array, mask: Array, types: Array) -> dict[str, Array]:
    positions = numpy.maximum(mask.cumsum(1) - 1, 0)
    return {IDS: ids, MASK: mask, TYPES: types, POSITIONS: positions, LENGTHS: mask.sum(1)}


def _constant(rows: int, length: int, mask: int) -> Feed:
    ones = numpy.ones((rows, length), numpy.int64)
    return make_feed(ones * mask, ones * mask, ones * 0)
