"""The files of an exported model: its ONNX variants, its tokenizer and its settings."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

from reprogate_repros.exported.problems import Unusable

UNREADABLE = "model-file-unreadable"
_POINTER = b"version https://git-lfs"
_SAVE = "Save it beside the model, with save_pretrained(FOLDER)."


class Folder:
    """``path`` is the folder, its ``onnx`` subfolder, or one ONNX file."""

    def __init__(self, path: Path) -> None:
        self._only = path if path.is_file() else None
        self._given = path.parent if self._only else path
        is_below = self._given.absolute().name == "onnx"
        self._places = [self._given, self._given.absolute().parent if is_below else path / "onnx"]

    def models(self) -> dict[str, Path]:
        """Return each ONNX file by name, with ``model.onnx`` first."""
        if self._only:
            return {self._only.name: self._only}
        places = (each for each in (self._given, self._given / "onnx") if each.is_dir())
        found = [f for place in places for f in place.iterdir() if f.suffix.lower() == ".onnx"]
        found = [file for file in found if not file.name.startswith(".")]
        if not found:
            deeper = next(self._given.glob("*/*.onnx"), None)
            there = f"Give the folder that holds it, such as {deeper.parent}." if deeper else ""
            fix = there or "Export the model to FOLDER/model.onnx."
            raise Unusable(UNREADABLE, "there is no .onnx file here, or in onnx/", fix=fix)
        found.sort(key=lambda file: (file.name != "model.onnx", file))
        return {file.relative_to(self._given).as_posix(): file for file in found}

    def find(self, name: str) -> Path | None:
        return next((place / name for place in self._places if (place / name).is_file()), None)

    def read(self, name: str, required: bool = False) -> Any:
        """Parse a JSON file. One that is absent, and not required, is empty."""
        file = self.find(name)
        if file is None:
            if required:
                raise Unusable(UNREADABLE, f"there is no {name}", fix=_SAVE)
            return {}
        check_file(file)
        try:
            return json.loads(file.read_bytes())
        except ValueError as error:
            raise Unusable(UNREADABLE, f"{name} is not valid JSON", str(error), _SAVE) from None

    def settings(self, name: str, required: bool = False) -> dict[str, Any]:
        found = self.read(name, required)
        if not isinstance(found, dict):
            raise Unusable(UNREADABLE, f"{name} is not a JSON object", fix=_SAVE)
        return found

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return self.settings("config.json")

    @functools.cached_property
    def labels(self) -> list[str]:
        """The names in ``id2label``, in the order of their ids."""
        return label_names(self.config.get("id2label"))

    def number(self, *keys: str) -> int | None:
        """Return the first of these settings that the config has as a whole number."""
        return next((n for n in map(self.config.get, keys) if isinstance(n, int)), None)


def label_names(by_id: object) -> list[str]:
    if isinstance(by_id, dict):
        return [str(by_id[id]) for id in sorted(by_id, key=lambda id: (len(str(id)), str(id)))]
    return [*map(str, by_id)] if isinstance(by_id, list) else []


def are_placeholders(names: list[str]) -> bool:
    return all(name.startswith("LABEL_") for name in names)


def check_file(file: Path) -> None:
    """Refuse a file that cannot be opened, is empty, or is a Git LFS pointer."""
    name = "it" if file.suffix.lower() == ".onnx" else file.name  # findings start with a model's
    try:
        with file.open("rb") as stream:
            start = stream.read(len(_POINTER))
    except OSError as error:
        raise Unusable(UNREADABLE, f"{name} cannot be read", str(error.strerror)) from None
    if start == _POINTER:
        fix = "Fetch the real file: git lfs install, then git lfs pull."
        raise Unusable(UNREADABLE, f"{name} is a Git LFS pointer, not the file", fix=fix)
    if not start:
        raise Unusable(UNREADABLE, f"{name} is empty")
