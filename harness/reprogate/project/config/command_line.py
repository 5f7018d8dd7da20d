"""Splitting a target's command into words, and refusing what would not run as it reads."""

import re
import shlex

from reprogate.errors import unknown
from reprogate.runtime.command_words import PLACEHOLDER, PLACEHOLDERS

_SHELL_OPERATORS = ("|", "||", "&&", ";", ">", ">>", "<", "2>&1")
_QUOTED = r"""(?:'[^']*'|"(?:\\.|[^"\\])*")"""
_CONTINUED = re.compile(rf"({_QUOTED})|\\\r?\n|(\\.)", re.DOTALL)
# A line that starts with a flag or a placeholder can only go on with the line above it.
_NEW_COMMAND = re.compile(r"[\r\n]\s*[^\s{-]")


def split_command(line: str, name: str) -> list[str]:
    """Split as a shell does. ``name`` is what to call the command in an error."""
    line = _CONTINUED.sub(lambda found: found[1] or found[2] or "", line.strip())
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise ValueError(f"{name} cannot be split: {error}") from None
    if _NEW_COMMAND.search(re.sub(_QUOTED, "''", line, flags=re.DOTALL)):
        raise ValueError(
            f"{name} has a line break, and its second line would never run. List several "
            'commands as `steps = ["...", "..."]`, or end the line with a backslash'
        )
    if operator := next((word for word in words if word in _SHELL_OPERATORS), None):
        advice = "list the commands in `steps`" if operator in ("&&", ";") else "wrap it in sh -c"
        raise ValueError(f"{name} runs without a shell. For {operator}, {advice}")
    # A word with spaces is an inline script, whose braces need not be placeholders.
    named = PLACEHOLDER.findall(" ".join(word for word in words if " " not in word))
    if wrong := [each for each in named if each not in PLACEHOLDERS]:
        raise ValueError(str(unknown("placeholder", wrong[0], PLACEHOLDERS)))
    return words
