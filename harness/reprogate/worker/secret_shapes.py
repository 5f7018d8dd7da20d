"""Recognising a secret by its shape, or by the name that it is given."""

from __future__ import annotations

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
