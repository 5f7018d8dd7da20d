"""All the findings about one file, or about an evaluation file beside its training file."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow
import pyarrow.compute as pc

from reprogate.data.checks.flagged import KINDS, FlaggedRows
from reprogate.data.checks.labels import (
    answer_findings,
    by_row,
    count_classes,
    label_findings,
    rows_of,
)
from reprogate.data.checks.texts import CountTokens, length_findings, repeat_findings
from reprogate.data.dataset import Dataset, is_blank, is_null_like
from reprogate.data.lists import marked, mask_of
from reprogate.data.table import Progress
from reprogate.errors import UsageError

DEFAULT_MAX_TOKENS = 512
_MOST_SEARCHED = 64 * 1024**2
UNUSABLE = (
    *("missing-label", "empty-text", "empty-second-text", "malformed-row", "lone-surrogate"),
    *("score-not-a-number", "unequal-tags", "span-outside-text", "spans-overlap"),
)


@dataclass(frozen=True)
class Rules:
    missing: Sequence[str] = ()
    max_tokens: int = DEFAULT_MAX_TOKENS
    count_tokens: CountTokens | None = None

    def __post_init__(self) -> None:
        if self.max_tokens < 1:
            raise UsageError("--max-tokens must be 1 or more.")


@dataclass(frozen=True)
class Inspection:
    dataset: Dataset
    classes: dict[str, int]
    usable: pyarrow.ChunkedArray  # true for each row with a text and a label
    findings: list[FlaggedRows]


def inspect(
    dataset: Dataset,
    rules: Rules,
    training: Inspection | None = None,
    progress: Progress = lambda done: None,
) -> Inspection:
    """Check a file. Given ``training``, check it as that file's evaluation set instead."""
    answers = dataset.answers
    # Labels repeat, so each distinct one is looked at once, and rows carry only its number.
    coded = dataset.labels.dictionary_encode().combine_chunks()
    absent = dataset.is_missing(coded.dictionary, rules.missing)
    no_text, *no_second = map(is_blank, dataset.text_columns)
    no_label = pc.fill_null(absent.take(coded.indices), True)
    codes = pc.if_else(no_label, pyarrow.scalar(None, pyarrow.int32()), coded.indices)
    labels = pyarrow.DictionaryArray.from_arrays(codes, coded.dictionary, safe=False)
    names = answers.names  # where a row has several, findings are about each of them
    items = labels if names is None else pc.list_flatten(names).dictionary_encode()
    classes = count_classes(items) if answers.scores is None else {}
    present = classes if training is None else dict.fromkeys(answers.declared, 1)
    findings = [
        *_unusable(dataset, no_text, no_label),
        *_lost_texts(dataset),
        *answer_findings(answers, present),
        *length_findings(dataset.text_columns, rules.max_tokens, rules.count_tokens, progress),
        *_stray_quotes(dataset, classes),
    ]
    if no_second:
        rows = marked(pc.and_not(no_second[0], no_text))
        findings.append(
            FlaggedRows("empty-second-text", rows, "the second text is missing or blank")
        )
    usable = _usable(pc.or_(no_text, no_label), findings)
    if training is None:
        # Rare tags are usual, and none is a number for a loss or a cell for pandas.
        about_items = [*label_findings(items, classes)] if answers.tokens is None else []
        findings += repeat_findings(dataset.text_columns, codes, usable)
        left = len(pc.unique(pc.filter(codes, usable)))
        # One sentence may hold several tags, and one kind of span is enough to learn.
        varied = answers.tokens is not None and left and len(classes) + answers.may_be_empty > 1
        if left < 2 and not varied:
            message = "every usable row has the same label" if left else "no row is usable"
            rows = marked(usable if left else pc.invert(usable))
            findings.append(FlaggedRows("single-class", rows, message))
    else:
        unseen = rows_of(items, set(classes) - set(training.classes))
        about_items = [FlaggedRows("unseen-label", unseen, "the label is not in the training file")]
        overlap = pc.is_in(dataset.texts, value_set=training.dataset.texts.filter(training.usable))
        message = "the text is also in the training file"
        findings.append(FlaggedRows("eval-overlap", marked(overlap), message))
    findings += about_items if names is None else [by_row(each, names) for each in about_items]
    found = [each for each in findings if len(each.rows) or each.without_rows]
    return Inspection(dataset, classes, usable, sorted(found, key=lambda f: [*KINDS].index(f.id)))


def _usable(blank: pyarrow.ChunkedArray, findings: Sequence[FlaggedRows]) -> pyarrow.ChunkedArray:
    others = [f.rows for f in findings if f.id in UNUSABLE[2:] and len(f.rows)]
    if others:
        blank = pc.or_(blank, mask_of(pyarrow.concat_arrays(others), len(blank)))
    return pc.invert(blank)


def _unusable(
    dataset: Dataset, no_text: pyarrow.ChunkedArray, no_label: pyarrow.ChunkedArray
) -> Iterator[FlaggedRows]:
    problems = dataset.table.malformed
    malformed = pyarrow.array(list(problems), pyarrow.int64())
    if problems:
        yield FlaggedRows("malformed-row", malformed, f"the first has {problems[min(problems)]}")
    all_blank = pc.and_(no_text, no_label)
    for column in dataset.table.columns if pc.any(all_blank).as_py() else ():
        all_blank = pc.and_(all_blank, is_blank(column))
    count = len(marked(all_blank)) - len(problems)
    aside = ""
    if count > 0:
        aside = f"; {count:,} are empty in every column, as spreadsheets leave them"
    for id, mask, message in (
        ("missing-label", no_label, "the label is missing"),
        ("empty-text", no_text, "the text is missing or blank"),
    ):
        rows = marked(mask)
        yield FlaggedRows(id, rows.filter(pc.invert(pc.is_in(rows, malformed))), message + aside)


def _lost_texts(dataset: Dataset) -> Iterator[FlaggedRows]:
    rows = set[int]()
    for column, found in dataset.table.surrogates.items():
        if column in (dataset.text, dataset.pair):
            rows.update(found)
    cut = pyarrow.array(sorted(rows), pyarrow.int64())
    message = "the text holds half of a character, as from a cut emoji, which tokenizers refuse"
    yield FlaggedRows("lone-surrogate", cut, message)
    if not dataset.table.typed:
        message = "the text is a word such as N/A, null or None, which pandas reads as missing"
        null_like = functools.reduce(pc.or_, map(is_null_like, dataset.text_columns))
        yield FlaggedRows("null-like-text", marked(null_like), message)


def _stray_quotes(dataset: Dataset, classes: Iterable[str]) -> Iterator[FlaggedRows]:
    size = sum(column.nbytes for column in dataset.text_columns)
    punctuation = dataset.table.punctuation
    if punctuation is None:
        return
    if not punctuation.quote and not dataset.table.token_a_row:
        opens = dataset.texts.filter(pc.starts_with(dataset.texts, '"'))
        odd = pc.equal(pc.bit_wise_and(pc.count_substring(opens, '"'), 1), 1)
        rows = marked(pc.starts_with(dataset.texts, '"')).take(marked(odd))
        message = "the text opens a quote and never closes it, so pandas merges it with later rows"
        yield FlaggedRows("stray-quote", rows, message)
    elif size < _MOST_SEARCHED:
        # Two stray quotes can make a valid quoted field of the rows between them.
        escaped = [re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", name[:99]) for name in [*classes][:200]]
        names = "|".join(escaped)
        if dataset.label > dataset.text:
            row_ends = rf"[,;|\t](?:{names})\r?\n"
        else:
            row_ends = rf"\n(?:{names})[,;|\t]"
        rows = marked(pc.match_substring_regex(dataset.texts, row_ends if names else "$^x"))
        message = (
            "the quoted text has lines that look like rows, which stray quotes may have merged"
        )
        yield FlaggedRows("stray-quote", rows, message)
