"""Recognising a secret by its shape, or by the name that it is given."""

from __future__ import annotations

import contextlib
import functools
import getpass
import os
import re

SECRET = "<secret>"
SECRET_NAME = r"(?i:TOKEN(?!IZ|S\b|S_)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|API_?-?KEY)"
# These names are also used for plain settings, whose values are ordinary words.
MAYBE_SECRET_NAME = r"(?i:(?<![a-z])(?:KEY|PAT|PASS|PIN|AUTH|DSN|COOKIE|CONNECTION_?STRING)\b)"
URL_PASSWORD = re.compile(r"(?<=://)[^\s/@]+(?=@)")

# A tokenizer's special tokens, and settings about tokens, are no secrets.
_NO_SECRET = re.compile(
    r"(?i)(?:pad|eos|bos|unk|sep|cls|mask|special|max|num|per|first|last|start|end)[_-]?token"
    r"|token[_-]?(?:type|id|len|count|level|class|pattern|col|limit)"
)
_NAME = rf"[\w-]{{0,40}}?(?:{SECRET_NAME}[\w-]{{0,20}}|{MAYBE_SECRET_NAME})"
_NAMED = [
    re.compile(pattern)
    for pattern in (
        rf"""(?<![\w-])(?P<name>{_NAME})["']?\]?(?:: ?\w+)? ?[=:,] ?[bf]?"""
        r"""(["'])(?P<value>[^\n]+?)\2""",
        rf"""(?<![\w-])(?P<name>--?{_NAME})[= ](?P<value>'[^'\n]+'|"[^"\n]+"|[^\s'"-]\S*)""",
        rf"""(?<![\w-])(?=[A-Z_]+=)(?P<name>{_NAME})=(?P<value>[^\s'"$][^\s'"]*)""",
        r"""(?P<name>\bBearer|\bBasic) (?P<value>[\w.~+/=-]{12,})""",
    )
]
_SHAPED = re.compile(
    r"(?<![\w-])(?:"
    r"(?:hf|gh[pousr]|github_pat|api_org|npm|pypi|glpat|sk|pk|rk|xox[abprs])[_-]"
    r"(?=[\w-]*[A-Z0-9])[\w-]{16,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w.-]{16,}"
    r"|(?=[A-Za-z0-9]*\d[A-Za-z]+\d[A-Za-z]+\d)[A-Za-z0-9]{20,}"
    r"|[\w.+-]{1,64}@[A-Za-z][\w-]{0,62}(?:\.[A-Za-z]{2,24})+"
    r")"
)


def hide_secret_shapes(text: str) -> str:
    """Replace tokens, passwords and mail addresses in a command line, some code or a message."""

    def hidden(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        is_setting = not re.search(SECRET_NAME, name) and re.fullmatch(r"[a-z_-]{1,15}", value)
        if is_setting or _NO_SECRET.search(name) or value.startswith(("{", "<")):
            return found[0]
        start, end = (at - found.start() for at in found.span("value"))
        return found[0][:start] + SECRET + found[0][end:]

    text = _SHAPED.sub(SECRET, URL_PASSWORD.sub(SECRET, text))
    if re.search(f"{SECRET_NAME}|{MAYBE_SECRET_NAME}|Bearer|Basic", text):
        for pattern in _NAMED:
            text = pattern.sub(hidden, text)
    return text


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
