"""Running one probe on each ONNX file of a target, and turning what it yields into an outcome."""

from __future__ import annotations

import functools
import os
import pkgutil
from dataclasses import replace

from reprogate import Cell, Fail, Finding, Unjudged
from reprogate_repros.exported.folder import Folder
from reprogate_repros.exported.model import Model
from reprogate_repros.exported.problems import NotJudged, Result, Unusable
from reprogate_repros.exported.tokens import Tokens
from reprogate_repros.hub import ONNX_FILES, locate

_FOLDER = "the folder"


def run_probe(cell: Cell, name: str) -> str:
    """Call a function of ``probes``, named as ``module:function``, on each of the models."""
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # ORT would round a GPU's products to 10 bits
    probe = pkgutil.resolve_name(f"{__package__}.probes.{name}")
    cell.suspect("model-crashes")
    loaded = load_models(cell)
    results: list[tuple[Result, str]] = []  # each with its file
    refusals = [each for each in loaded.values() if isinstance(each, Unjudged)]
    for file, model in loaded.items():
        print(f"probing {file}")
        if isinstance(model, Finding):
            results.append((model, file))
        elif isinstance(model, Model):
            try:
                for result in probe(cell, model):
                    results.append((result, file))
            except Unusable as unusable:
                results.append((unusable.finding, file))
            except Unjudged as refusal:
                refusals.append(refusal)
    passed = _report(cell, results, len(loaded))
    if refusals:
        raise refusals[0]
    return passed


def load_models(cell: Cell) -> dict[str, Model | Finding | Unjudged]:
    """Return each ONNX file's model by name, or why it does not load."""
    return _load(cell.model.location, cell.device, threads=int(cell.model.in_matrix))


@functools.cache
def _load(location: str, device: str, threads: int) -> dict[str, Model | Finding | Unjudged]:
    folder = Folder(locate(location, ONNX_FILES))
    try:
        files, tokens, _ = folder.models(), Tokens(folder), folder.config
    except Unusable as unusable:
        return {_FOLDER: unusable.finding}
    loaded: dict[str, Model | Finding | Unjudged] = {}
    for name, file in files.items():
        print(f"probing {name}")  # the last such line names a file that kills the process
        try:
            loaded[name] = Model(name, file, folder, tokens, device, threads)
        except Unusable as unusable:
            loaded[name] = unusable.finding
        except Unjudged as refusal:
            loaded[name] = refusal
    return loaded


def _report(cell: Cell, results: list[tuple[Result, str]], files: int) -> str:
    """Report each result once, with the files that gave it. Raise ``Fail`` if any is an error."""
    target, errors, remarks = cell.model, [], []
    for item in _distinct([result for result, _ in results]):
        where = [file for result, file in results if result == item]
        names_file = len(where) < files or (isinstance(item, Finding) and where != [_FOLDER])
        prefix = f"{', '.join(where)}: " if names_file else ""
        if isinstance(item, Finding):
            summary, detail = prefix + item.message, "; ".join(item.evidence)
            message = f"{summary} ({detail})" if detail else summary
            target.findings.append(replace(item, message=message, evidence=[]))
            if item.severity == "error":
                errors.append(Fail(summary, detail, item.fault))
            else:
                remarks.append(f"warning: {message}")
        elif isinstance(item, NotJudged):
            target.not_judged.append(prefix + item.what)
            remarks.append(f"not judged: {prefix}{item.what}")
        else:
            target.notes.append(prefix + item)
            remarks.append(prefix + item)
    if errors:
        summaries = "; ".join(dict.fromkeys(each.summary for each in errors))
        details = "; ".join(each.detail for each in errors if each.detail)
        raise Fail(summaries, details, errors[0].fault)
    return "; ".join(remarks)


def _distinct(results: list[Result]) -> list[Result]:
    return [each for at, each in enumerate(results) if each not in results[:at]]
