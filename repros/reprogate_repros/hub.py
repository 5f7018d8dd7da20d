"""Finding a model that the user named: on disk, or else on the Hugging Face hub."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

from reprogate import Unjudged

# No code and no pickle is ever fetched.
TORCH_FILES = ("*.json", "*.safetensors", "*.txt", "*.model")
ONNX_FILES = ("*.json", "*.txt", "*.onnx", "*.onnx_data*", "*.onnx.data")
SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


@functools.cache
def locate(named: str, files: tuple[str, ...]) -> Path:
    """Return the path if it exists. Otherwise fetch these files of the hub's model of that name."""
    parts = named.split("/")
    if os.path.exists(named):
        return Path(named)
    if len(parts) > 2 or not all(part[:1].isalnum() for part in parts) or os.path.exists(parts[0]):
        raise Unjudged(f"{named} does not exist. Give a folder, or a hub name: OWNER/NAME")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(named, allow_patterns=list(files)))
    except Exception as error:
        said = str(error).strip().partition("\n")[0]
        raise Unjudged(f"{named} is no folder here, and the hub did not give it: {said}") from None


def torch_folder(named: str) -> Path:
    """Locate a transformers model, and refuse one whose weights are only a pickle."""
    folder = locate(named, TORCH_FILES)
    if not (folder / "config.json").is_file():
        raise Unjudged(f"{named} has no config.json. Give the folder that save_pretrained wrote")
    if not any(folder.glob("*.safetensors")):
        raise Unjudged(
            f"{named} has no .safetensors file. Loading a pickle can run code, so it is never "
            "done: save the model again with save_pretrained"
        )
    return folder
