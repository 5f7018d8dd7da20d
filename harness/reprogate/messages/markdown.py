"""Putting untrusted text into Markdown."""

import re

from reprogate.messages.text import one_line

_SAFE_IN_TICKS = re.compile(r"[^`|<>&\s](?:[^`|<>&]*[^`|<>&\s])?")
_ACTIVE = re.compile(r"[\\`*_\[\]<|&~$@#]|:(?=//)|(?<=www)\.")


def text(value: str, longest: int = 1000) -> str:
    """Escape text so that it cannot become markup, a link, a mention or a table cell."""
    return _ACTIVE.sub(lambda found: f"&#{ord(found[0])};", one_line(value, longest))


def code(value: str, longest: int = 1000) -> str:
    """Format text as inline code: in backticks where that is safe, else as escaped HTML."""
    line = one_line(value, longest)
    plain = _SAFE_IN_TICKS.fullmatch(line) and "](" not in line
    return f"`{line}`" if plain else f"<code>{text(line, longest)}</code>"
