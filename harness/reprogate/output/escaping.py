"""Putting untrusted text into Markdown."""

import re

from reprogate.text import one_line

# A comparison of versions, as in numpy<2, cannot open a tag.
_UNSAFE_IN_TICKS = re.compile(r"[`|&]|[<>](?![=0-9])|\]\(|^\s|\s$|^$")
_ACTIVE = re.compile(r"[\\`*_\[\]<|&~$@#]|:(?=//)|(?<=www)\.")


def text(value: str, longest: int = 1000) -> str:
    """Escape text so that it cannot become markup, a link, a mention or a table cell."""
    return _ACTIVE.sub(lambda found: f"&#{ord(found[0])};", one_line(value, longest))


def code(value: str, longest: int = 1000) -> str:
    """Format text as inline code: in backticks where that is safe, else as escaped HTML."""
    line = one_line(value, longest)
    return f"<code>{text(line, longest)}</code>" if _UNSAFE_IN_TICKS.search(line) else f"`{line}`"
