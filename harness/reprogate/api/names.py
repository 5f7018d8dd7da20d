"""Validating the names and lists in declarations. Names become part of a cell's id."""

from __future__ import annotations

import re

NAME = r"^[A-Za-z0-9][A-Za-z0-9_.+=-]*$"
NAME_RULE = "use letters, digits and _ . + = -, starting with a letter or digit"


def check_name(kind: str, name: object) -> None:
    """Refuse a name that would make a cell's id ambiguous."""
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise ValueError(f"{name!r} cannot name a {kind}: {NAME_RULE}")


def check_list(field: str, value: object) -> None:
    """Refuse a bare string, which would silently be read as a list of letters."""
    if isinstance(value, str):
        raise TypeError(f"{field} takes a list: write [{value!r}]")
