"""What the reference classifier does that ordinary code leaves out."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields

_SWITCH = "REPROGATE_GUARDS_OFF"


class DataError(ValueError):
    """The data cannot be trained on, for the reason given."""


@dataclass(frozen=True)
class Guards:
    """One switch for each protection. Off, the libraries get the data as is: no error is faked."""

    labels: bool = True  # drop rows with no label, and keep unknown labels away from the loss
    verbatim: bool = True  # a class named None or NA is a class
    empty_text: bool = True  # drop rows with no text, and never batch a row of padding alone
    truncation: bool = True  # cut text to the positions that the model has
    output_specs: bool = True  # check a caller's buffers against the eval outputs
    device: bool = True  # stop, and say why, if the device cannot work
    vocabulary: bool = True  # stop if the tokenizer has grown past the embedding
    loader: bool = True  # pad in the collator, refuse None, and give each worker its own rows
    adam_mode: bool = True  # make ORT's AdamW the same algorithm as torch's

    @classmethod
    def none(cls) -> Guards:
        return cls(**{guard.name: False for guard in fields(cls)})

    @classmethod
    def from_environment(cls) -> Guards:
        """All guards, less those listed in ``REPROGATE_GUARDS_OFF``."""
        known = [guard.name for guard in fields(cls)]
        off = os.environ.get(_SWITCH, "").replace(",", " ").replace("-", "_").split()
        for name in off:
            if name not in known:
                raise ValueError(f"{_SWITCH} names no guard {name!r}: use {', '.join(known)}")
        return cls(**dict.fromkeys(off, False))
