"""Hiding what no output shows, not even the terminal's: secret variables, and URLs' passwords."""

import contextlib
import functools
import getpass
import os
import re

from reprogate.worker.secret_shapes import MAYBE_SECRET_NAME, SECRET, SECRET_NAME, URL_PASSWORD

_SHORTEST_SECRET = 6
_USER_FOLDER = re.compile(r"(?<=/home/)[^/\s]+|(?<=[/\\]Users[/\\])[^/\\]+")


def redact(text: str, *, home: bool = False, user: bool = False) -> str:
    """Hide the values of secret-looking variables and the credentials in URLs.

    :param home: also write the home folder as ``~``.
    :param user: also hide the user's name.
    """
    if len(text) >= _SHORTEST_SECRET:
        for value in _secrets(tuple(os.environ.items())):
            text = text.replace(value, SECRET).replace(repr(value)[1:-1], SECRET)
        text = URL_PASSWORD.sub(SECRET, text)
    text = _hide_home(text) if home else text
    return _hide_user(text) if user else text


@functools.lru_cache(maxsize=1)
def _secrets(variables: tuple[tuple[str, str], ...]) -> list[str]:
    values = [
        value
        for name, value in variables
        if len(value) >= _SHORTEST_SECRET
        if re.search(SECRET_NAME, name)
        or (re.search(MAYBE_SECRET_NAME, name) and not re.fullmatch(r"[a-z_-]{1,15}", value))
    ]
    return sorted(values, key=len, reverse=True)


def _hide_home(text: str) -> str:
    home = os.path.expanduser("~").rstrip(os.sep)
    return re.sub(rf"{re.escape(home)}(?![\w-]|\.\w)", "~", text) if home else text


def _hide_user(text: str) -> str:
    text = _USER_FOLDER.sub("USER", text)
    with contextlib.suppress(OSError, KeyError):  # a container's user may have no name
        name = re.escape(getpass.getuser())
        text = re.sub(rf"(?<![A-Za-z0-9]){name}(?![A-Za-z0-9])", "USER", text)
    return text
