"""The documented limits on a data file. Past one, the file is refused rather than half read."""

from collections.abc import Sequence

FIELD_BYTES = 8 * 1024**2
COLUMNS = 10_000
UNPACKED_BYTES = 1024**3


class Unreadable(Exception):
    """A file cannot be read. The message is a sentence without its subject, the file's name."""


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise Unreadable(
            f"has {count:,} columns, past the limit of {COLUMNS:,}. Save it with the text and "
            "label columns alone, or name the right --separator."
        )


def check_unpacked(size: int) -> None:
    if size > UNPACKED_BYTES:
        raise Unreadable(
            f"unpacks to more than the limit of {UNPACKED_BYTES >> 30} GiB. Unpack it to a plain "
            "text file, or split it."
        )


def field_too_long(where: str) -> Unreadable:
    return Unreadable(
        f"has a field in {where} that is past the limit of {FIELD_BYTES >> 20} MiB. Shorten it, or "
        "look there for a quote that is never closed."
    )


def truncated(how: str) -> Unreadable:
    return Unreadable(f"is truncated or damaged: {how}. Copy or export it again.")


def wrong_width(fields: int, width: int) -> str:
    """Say what is wrong with a row that does not have its table's number of fields."""
    return f"too {'few' if fields < width else 'many'} fields: {fields} of {width}"


def pick_split(names: Sequence[str], wanted: str | None) -> str:
    """Return the one of several splits that ``--split`` names."""
    found = [name for name in names if wanted and name.casefold() == wanted.casefold()]
    if not found:
        splits = f"the splits {', '.join(names[:8])}" if names else "no splits"
        advice = "Choose one with --split NAME" if names else "Leave out --split"
        raise Unreadable(f"holds {splits}. {advice}.")
    return found[0]
