"""The kinds of problem that ``check`` finds, and the rows flagged for each."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyarrow

Severity = Literal["error", "warning"]


class Kind(NamedTuple):
    severity: Severity
    fault: str
    fix: str


# In the order of the report, which is also how strongly `reduce` suspects each.
KINDS = {
    "missing-label": Kind(
        "error", "label-out-of-range", "Label these rows, or leave them out with --clean OUT."
    ),
    "empty-text": Kind(
        "error", "empty-text", "Give these rows a text, or leave them out with --clean OUT."
    ),
    "empty-second-text": Kind(
        "error", "empty-text", "Give these rows both texts, or leave them out with --clean OUT."
    ),
    "score-not-a-number": Kind(
        "error", "label-type", "Give these rows a number, or leave them out with --clean OUT."
    ),
    "unequal-tags": Kind(
        "error", "tags-not-aligned", "Give each token one tag, or use --clean OUT."
    ),
    "span-outside-text": Kind(
        "error", "tags-not-aligned", "Count offsets in characters of this text, or use --clean OUT."
    ),
    "spans-overlap": Kind(
        "error", "tags-not-aligned", "Keep one span for each stretch of text, or use --clean OUT."
    ),
    "malformed-row": Kind(
        "error", "malformed-row", "Mend their quotes and separators, or use --clean OUT."
    ),
    "lone-surrogate": Kind(
        "error",
        "empty-text",
        "Remove the half with text.encode(errors='ignore').decode(), or use --clean OUT.",
    ),
    "single-class": Kind(
        "error", "too-few-classes", "Check --label, or add rows of the other classes."
    ),
    "unseen-label": Kind(
        "error", "label-out-of-range", "Move some of these rows to training, or split by class."
    ),
    "null-like-label": Kind(
        "warning",
        "label-read-as-missing",
        "Rename the class, or read with keep_default_na=False. If it is no class, pass --missing.",
    ),
    "null-like-text": Kind(
        "warning", "empty-text", "Read with keep_default_na=False, or leave these rows out."
    ),
    "label-range": Kind(
        "warning", "label-out-of-range", "Map the labels to 0 to n-1 before they reach the loss."
    ),
    "score-range": Kind("warning", "label-noise", "Correct these scores, or leave the rows out."),
    "illegal-tags": Kind("warning", "label-noise", "Tag these entities as the file's others are."),
    "empty-label-set": Kind(
        "warning", "label-noise", "Label these rows, unless no class fits them."
    ),
    "unused-label": Kind("warning", "too-few-classes", "Add rows for it, or leave the class out."),
    "long-text": Kind("warning", "sequence-too-long", "Truncate when tokenizing, or split them."),
    "stray-quote": Kind(
        "warning", "malformed-row", "Read with quoting=csv.QUOTE_NONE, or quote the file properly."
    ),
    "label-spelling": Kind("warning", "label-noise", "Spell each class in one way."),
    "rare-class": Kind(
        "warning", "label-out-of-range", "Add rows, merge these classes, or split by class."
    ),
    "conflicting-labels": Kind("warning", "label-noise", "Give each text one label."),
    "reversed-pair": Kind(
        "warning", "label-noise", "If the order of the texts does not matter, give both one label."
    ),
    "duplicate-text": Kind("warning", "data-leak", "Remove the repeats, or split by text."),
    "eval-overlap": Kind("warning", "data-leak", "Remove these rows from one of the two files."),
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
