"""The kinds of problem that ``check`` finds, and the rows flagged for each."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow

from reprogate.api.findings import Severity


class Kind(NamedTuple):
    severity: Severity
    fix: str


# In the order of the report, which is also how strongly `reduce` suspects each.
# The fault of each is the one that names it in `found_by`.
KINDS = {
    "missing-label": Kind("error", "Label these rows, or leave them out with --clean OUT."),
    "empty-text": Kind("error", "Give these rows a text, or leave them out with --clean OUT."),
    "empty-second-text": Kind(
        "error", "Give these rows both texts, or leave them out with --clean OUT."
    ),
    "score-not-a-number": Kind(
        "error", "Give these rows a number, or leave them out with --clean OUT."
    ),
    "unequal-tags": Kind("error", "Give each token one tag, or use --clean OUT."),
    "span-outside-text": Kind(
        "error", "Count offsets in characters of this text, or use --clean OUT."
    ),
    "spans-overlap": Kind("error", "Keep one span for each stretch of text, or use --clean OUT."),
    "malformed-row": Kind("error", "Fix their quotes and separators, or use --clean OUT."),
    "lone-surrogate": Kind(
        "error", "Remove the half with text.encode(errors='ignore').decode(), or use --clean OUT."
    ),
    "single-class": Kind("error", "Check --label, or add rows of the other classes."),
    "unseen-label": Kind("error", "Move some of these rows to training, or split by class."),
    "null-like-label": Kind(
        "warning",
        "Rename the class, or read with keep_default_na=False. If it is no class, pass --missing.",
    ),
    "null-like-text": Kind("warning", "Read with keep_default_na=False, or leave these rows out."),
    "label-range": Kind("warning", "Map the labels to 0 to n-1 before they reach the loss."),
    "score-range": Kind("warning", "Correct these scores, or leave the rows out."),
    "illegal-tags": Kind("warning", "Tag these entities as the file's others are."),
    "empty-label-set": Kind("warning", "Label these rows, unless no class fits them."),
    "unused-label": Kind("warning", "Add rows for it, or leave the class out."),
    "long-text": Kind("warning", "Truncate when tokenizing, or split them."),
    "stray-quote": Kind("warning", "Read with quoting=csv.QUOTE_NONE, or quote the file properly."),
    "label-spelling": Kind("warning", "Write each class in one way."),
    "rare-class": Kind("warning", "Add rows, merge these classes, or split by class."),
    "conflicting-labels": Kind("warning", "Give each text one label."),
    "reversed-pair": Kind(
        "warning", "If the order of the texts does not matter, give both one label."
    ),
    "duplicate-text": Kind("warning", "Remove the repeats, or split by text."),
    "eval-overlap": Kind("warning", "Remove these rows from one of the two files."),
}


@dataclass(frozen=True)
class FlaggedRows:
    """The rows that have one kind of problem. ``message`` quotes nothing from the file."""

    id: str
    rows: pyarrow.Array  # indexes from 0, in order
    message: str
    without_rows: bool = False  # it is about something that no row has

    @property
    def kind(self) -> Kind:
        return KINDS[self.id]
