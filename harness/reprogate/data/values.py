"""Turning the typed values of JSON, Parquet and spreadsheets into text, and editing them."""

import datetime
import decimal
import json
import math
from collections.abc import Callable


def spell(value: object) -> str | None:
    """Give a value as a text file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | float | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def edit_value(
    value: object, edit: Callable[[str], str], edit_key: Callable[[str], str] = str
) -> object:
    """Apply ``edit`` to a value's text and convert back to its type, or else to a constant."""
    if isinstance(value, list | tuple):
        return type(value)(edit_value(item, edit, edit_key) for item in value)
    if isinstance(value, dict):
        return {edit_key(key): edit_value(item, edit, edit_key) for key, item in value.items()}
    spelled = spell(value)
    if spelled is None or (isinstance(value, float) and not math.isfinite(value)):
        return value
    edited = edit(spelled)
    if edited == spelled:
        return value
    if isinstance(value, str | bytes):
        return edited if isinstance(value, str) else edited.encode()
    if isinstance(value, bool):
        return edited == "true"
    if isinstance(value, datetime.date):
        return type(value)(2000, 1, 1)
    if isinstance(value, int | float | decimal.Decimal):
        try:
            return type(value)(edited)
        except (ValueError, ArithmeticError):
            return type(value)(0)
    return type(value)() if isinstance(value, datetime.time | datetime.timedelta) else None
