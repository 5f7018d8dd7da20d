"""The config's ``[targets.NAME]`` tables."""

import re
import shlex
from pathlib import PurePath
from typing import Self

from pydantic import Field, field_validator, model_validator

from reprogate.errors import BAD_PATTERN, unknown
from reprogate.storage.documents import ConfigTable
from reprogate.worker.command_target import FILES, PLACEHOLDER, PLACEHOLDERS
from reprogate.worker.protocol import OwnTarget

_SHELL_OPERATORS = ("|", "||", "&&", ";", ">", ">>", "<", "2>&1")


class TargetConfig(ConfigTable):
    """Training code to test. An empty table names a target that a plugin declares."""

    command: str | None = None
    """Split like a shell line and run without a shell, in the config's folder."""
    function: str | None = None
    """``module:fit``, where ``fit(train, device)`` returns a function from texts to labels."""
    refusal: str | None = None
    """A regular expression for the way this code words a deliberate refusal."""
    text: str = Field(default="text", min_length=1)
    """The name that this code expects for the text column."""
    label: str = Field(default="label", min_length=1)
    """The name that this code expects for the label column."""
    train: str | None = None
    """The fixed relative path from which the command reads its training rows."""
    eval: str | None = None
    """The fixed relative path from which the command reads its evaluation rows."""
    predictions: str | None = None
    """The fixed relative path to which the command writes its predictions."""
    requires: list[str] = []
    """Python modules without which this target's cells skip."""

    @property
    def words(self) -> list[str]:
        return shlex.split(self.command or "")

    def uses(self, placeholder: str) -> bool:
        """Say whether the command gets this value, through its placeholder or at a fixed path."""
        fixed = placeholder in FILES and getattr(self, placeholder) is not None
        return fixed or placeholder in PLACEHOLDER.findall(self.command or "")

    def for_worker(self, name: str) -> OwnTarget:
        return OwnTarget(
            name=name,
            command=self.words,
            function=self.function,
            refusal=self.refusal,
            text=self.text,
            label=self.label,
            files={file: getattr(self, file) for file in FILES if getattr(self, file)},
            predicts=self.uses("predictions"),
            requires=["pandas", *self.requires] if self.function else self.requires,
        )

    @field_validator("refusal")
    @classmethod
    def _check_refusal(cls, pattern: str) -> str:
        try:
            if re.search(pattern, ""):
                raise ValueError("it matches any message, so every raw error would pass")
        except BAD_PATTERN as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    @field_validator("function")
    @classmethod
    def _check_function(cls, reference: str) -> str:
        if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", reference) or ".py:" in reference:
            raise ValueError("write it as module:function, such as mypackage.training:fit")
        return reference

    @field_validator(*FILES)
    @classmethod
    def _check_fixed_path(cls, path: str) -> str:
        if not PurePath(path).parts or PurePath(path).is_absolute() or ".." in PurePath(path).parts:
            raise ValueError("give a path inside the config's folder, relative to it")
        return path

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.model_fields_set and (self.command is None) == (self.function is None):
            raise ValueError("give exactly one of `command` and `function`")
        if self.text == self.label:
            raise ValueError("`text` and `label` must differ")
        fixed = [PurePath(path) for path in (self.train, self.eval, self.predictions) if path]
        if self.function and fixed:
            raise ValueError("fixed paths are for a `command`; a `function` gets a DataFrame")
        if len(set(fixed)) < len(fixed):
            raise ValueError("the fixed paths must differ")
        if self.command is not None:
            self._check_command()
        return self

    def _check_command(self) -> None:
        try:
            words = self.words
        except ValueError as error:
            raise ValueError(f"`command` cannot be split: {error}") from None
        if operator := next((word for word in words if word in _SHELL_OPERATORS), None):
            raise ValueError(f"`command` runs without a shell. For {operator}, wrap it in sh -c")
        # A word with spaces is an inline script, whose braces need not be placeholders.
        for name in PLACEHOLDER.findall(" ".join(word for word in words if " " not in word)):
            if name not in PLACEHOLDERS:
                raise ValueError(str(unknown("placeholder", name, PLACEHOLDERS)))
        if not words or not self.uses("train"):
            raise ValueError("put {train} in `command`, or set `train` to the path that it reads")
        if self.uses("predictions") and not self.uses("eval"):
            raise ValueError("predictions are for the evaluation rows: put {eval} in `command`")
