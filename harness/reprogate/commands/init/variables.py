"""Keeping secrets and private words out of a config, which is going to be committed."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from reprogate.output.privacy.door import Door
from reprogate.project.config.variables import reference
from reprogate.runtime.redaction import hide_secret_shapes, redact

# Other numbers may be anybody's: a round one, a power of two, and what a usual flag takes are not.
_ROUND = re.compile(r"[1-9]\d?0{1,5}|128|256|384|512|768|1024|2048|4096|8192")
_MEASURE = re.compile(r"-[\w-]*(?:seed|size|len|step|dim|max|min|num|epoch|batch)[\w-]*[ =]\d{1,7}")
_NAMED = re.compile(r"(-{0,2}[A-Za-z_][\w.-]*=)?(.*)", re.DOTALL)
_UNQUOTED = re.compile(r"[\w@%+=:,./{}-]+")


class Variables:
    """Stands a variable in for each value that is not public, and keeps the values."""

    def __init__(self, door: Door) -> None:
        self.door = door
        self.private: dict[str, str] = {}
        self.secret: dict[str, str] = {}

    def is_public(self, value: str) -> bool:
        return self.door.show_private or bool(_ROUND.fullmatch(value)) or self.door.is_public(value)

    def value(self, key: str, value: str) -> str:
        return value if self.is_public(value) else self._variable(key, value, self.private)

    def command_line(self, words: Sequence[str]) -> str:
        return " ".join(map(self._word, ["", *words], words))

    def advice(self, config: str) -> Iterator[str]:
        """Tell the user of each variable that a config has."""
        for name in (each for each in self.secret if reference(each) in config):
            yield f"{reference(name)} stands for a secret. Set {name} wherever you run reprogate."
        for name in (each for each in self.private if reference(each) in config):
            yield (
                f"{reference(name)} stands for {self.private[name]}, which may be private. This "
                f"machine remembers it. Elsewhere, set {name}, or write the value in the config."
            )

    def _word(self, before: str, word: str) -> str:
        match = _NAMED.fullmatch(word)
        name, value = match.groups("") if match and self.is_public(match[1] or "") else ("", word)
        key = name or before * (before.startswith("-") and self.is_public(before)) or "argument"
        in_context = f"{before * before.startswith('-')} {word}"
        is_secret = not hide_secret_shapes(redact(in_context)).endswith(word)
        if is_secret and not self.door.show_private:
            return name + self._variable(key, value, self.secret)
        if self.is_public(value) or _MEASURE.fullmatch(word if name else in_context):
            return word if _UNQUOTED.fullmatch(word) else shlex.quote(word)
        return name + self._variable(key, value, self.private)

    def _variable(self, key: str, value: str, kept: dict[str, str]) -> str:
        """Use the variable that has a secret already, or else name one after the key."""
        exported = [n for n, each in os.environ.items() if each == value and kept is self.secret]
        known = [*(name for name, each in kept.items() if each == value), *exported]
        stem = re.sub(r"\W+", "_", key, flags=re.ASCII).strip("_").upper()
        stem = stem if key.isupper() and kept is self.secret else f"REPROGATE_{stem}"
        taken = {*self.private, *self.secret}
        names = (stem + f"_{number}" * (number > 1) for number in range(1, len(taken) + 2))
        name = known[0] if known else next(each for each in names if each not in taken)
        kept[name] = value
        return reference(name)
