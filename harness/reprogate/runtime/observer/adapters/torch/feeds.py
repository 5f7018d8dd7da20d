"""Finding the rows among a model's arguments, and the scores among its results."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from reprogate.api.observation import Recorder
from reprogate.runtime.observer.adapters.torch.tensors import has_values, tensors_in
from reprogate.runtime.observer.rows.arrays import feature_rows
from reprogate.runtime.observer.rows.batches import TokenRows

_OUTPUT_KEYS = ("logits", "sentence_embedding", "last_hidden_state", "token_embeddings")
_WIDE = 32  # an output of fewer numbers is no embedding of a text


def named_tensors(arguments: tuple[Any, dict[str, Any]]) -> dict[str, Any]:
    """Return the tensors of a call, by their keyword or key, or else by their position."""
    named: dict[str, Any] = {}
    for name, value in [*enumerate(arguments[0]), *arguments[1].items()]:
        inside = value.items() if isinstance(value, Mapping) else enumerate(tensors_in(value))
        for key, tensor in inside:
            if has_values(tensor):
                own = key if isinstance(key, str) else name if isinstance(name, str) else None
                named[own if own and own not in named else f"{name}.{key}"] = tensor
    return named


def token_rows(
    named: dict[str, Any], embedded: Sequence[tuple[Any, Any]], embedding: Any
) -> TokenRows | None:
    """Read the ids that the first embedding got, with their offsets, or else the arguments'."""
    parts = [each for each, _ in embedded]
    if len(parts) == 1 and parts[0].dim() == 1:
        ids, offsets = parts[0].tolist(), embedded[0][1]
        starts = offsets.tolist() if has_values(offsets) else [0]
        if getattr(embedding, "include_last_offset", False):
            starts.pop()
        rows = [ids[start:end] for start, end in zip(starts, [*starts[1:], len(ids)])]
        tokens = TokenRows([rows], is_ragged=len(rows) > 1)
    else:
        if not parts or len(parts) > 2 or any(each.dim() != 2 for each in parts):
            given = [named["input_ids"]] if "input_ids" in named else named.values()
            parts = [each for each in given if each.dim() == 2 and not each.is_floating_point()][:1]
        if not parts:
            return None
        tokens = TokenRows([each.tolist() for each in parts])
        mask = _mask(named, parts[0])
        tokens.mask = None if mask is None else mask.long().tolist()
    if embedding is not None:
        tokens.declared, tokens.size = embedding.padding_idx, embedding.num_embeddings
    return tokens


def _mask(named: dict[str, Any], ids: Any) -> Any:
    """A mask under another name may as well mark the padding."""
    mask = named.get("attention_mask")
    return mask if mask is not None and mask.shape == ids.shape else None


def telling_inputs(named: dict[str, Any], has_mask: bool) -> list[str]:
    segments = named.get("token_type_ids")
    return ["mask"] * has_mask + ["segments"] * (segments is not None and bool(segments.any()))


def features_of(named: dict[str, Any]) -> Any:
    return next((each for each in named.values() if each.is_floating_point()), None)


def rows_of_features(features: Any, recorder: Recorder) -> list[int]:
    if "numpy" not in sys.modules:
        return []
    # A copy, since a tensor that NumPy has seen can no longer be resized.
    copy = features.detach().to("cpu", sys.modules["torch"].float32, copy=True)
    return feature_rows(
        copy.reshape(len(copy) if copy.dim() > 1 else 1, -1).numpy(), recorder.digests
    )


def scores_in(result: Any, width: int | None) -> Any:
    """Find the scores: by their key, by the width that training's had, or else the first."""
    if isinstance(result, Mapping):
        result = next((result[key] for key in _OUTPUT_KEYS if key in result), result)
    found = [
        each
        for each in tensors_in(result)
        if has_values(each) and each.is_floating_point() and 0 < each.dim() <= 3
    ]
    return next((each for each in found if each.shape[-1] == width), found[0] if found else None)


def embeddings_in(result: Any, output: Any, mask: Any) -> list[Any]:
    """List the usual ways to make one vector for each row from an encoder's output."""
    if output.dim() < 2 or output.shape[-1] < _WIDE:
        return []
    if output.dim() == 2:
        return [output]
    pooled = [output[:, 0], output.sum(1)]  # a sum has the signs of the mean
    if mask is not None and mask.shape == output.shape[:2]:
        pooled.append((output * mask.unsqueeze(-1)).sum(1))
    if isinstance(result, Mapping) and has_values(result.get("pooler_output")):
        pooled.append(result["pooler_output"])
    return pooled
