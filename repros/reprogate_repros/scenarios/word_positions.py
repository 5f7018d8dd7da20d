"""Words that a model loses because of where they stand.

Hard rows are judged beside easy twins, so that a weak model is not blamed for the fault.
"""

from __future__ import annotations

import random
from collections.abc import Sequence

from reprogate import Cell, Fail, Row, Skip, Trial, scenario
from reprogate_repros.targets import EVERY_TASK, READY, provoke

_OPENING = (
    "please help again today thanks my question about the need still with "
    "my question again please help today"
)


@scenario(
    "late-word",
    faults=["late-words-ignored"],
    data="generated",
    environments=READY,
    tasks=EVERY_TASK,
)
def late_word(cell: Cell) -> str:
    """Sentences in which the telling words come after 18 that tell nothing.

    A length limit set for a quick test, or pooling that reads only the start, scores perfectly on
    short rows. These sentences fit in 32 tokens. A model that fails on them is tried again with the
    same words first, since it may only be too weak for longer rows.
    """
    provoke("whole_sentence")
    late, early = _lengthened(cell, before=_OPENING), _lengthened(cell, after=_OPENING)
    failure = Fail("words late in a sentence are ignored", fault="late-words-ignored")
    return _judge_beside(cell, late, early, "with the telling words first", failure)


def _lengthened(cell: Cell, before: str = "", after: str = "") -> Trial:
    """Lengthen every evaluation row, and half of the training rows."""
    trial = cell.trial()

    def longer(row: Row) -> Row:
        return cell.task.padded(row, before, after)

    classes = len(cell.task.examples(trial))
    train = [longer(row) if at // classes % 2 else row for at, row in enumerate(trial.train)]
    return Trial(train, [longer(row) for row in trial.eval])


_FILLER = " ".join(["please help again today thanks my question about the need"] * 55)
_EVERY = 5  # one training row in so many is long
_TRAIN_ROWS, _EVAL_ROWS = 315, 42  # fewer than usual, since each batch has a long one


@scenario(
    "second-text",
    faults=["second-text-lost"],
    data="generated",
    environments=READY,
    tasks=["single-label", "multi-label", "score"],
    pairs=True,
)
def second_text(cell: Cell) -> str:
    """Pairs with 550 words that tell nothing, and then the text that tells the answer.

    A pair whose first text alone fills the model's length. Joining the two texts and then cutting
    the end, or ``truncation="only_second"``, leaves nothing of the second. A model that fails here
    is tried again with the long text last: it may only be weak.
    """
    provoke("both_texts")
    failure = Fail("the second text is lost after a long first one", fault="second-text-lost")
    return _judge_beside(
        cell, _with_filler(cell, 1), _with_filler(cell, -1), "with the long text last", failure
    )


def _with_filler(cell: Cell, order: int) -> Trial:
    trial, task = cell.trial(), cell.task

    def longer(row: Row) -> Row:
        return task.row([_FILLER, " ".join(map(str, task.texts(row)))][::order], row.label)

    train = [
        row if at % _EVERY else longer(row) for at, row in enumerate(trial.train[:_TRAIN_ROWS])
    ]
    return Trial(train, [longer(row) for row in trial.eval[:_EVAL_ROWS]])


# A pretrained tokenizer keeps each of these whole, and cuts each of the long ones.
_SHORT = """
    red sun dog cat car box sea sky hat cup bed pen key map oil ice egg arm leg bus job law art war
    gas tax row bar net top end day way man boy air eye ear fan gun ring tree fish bird door hand
    road rain snow wind fire gold iron lake hill farm ship king ball book song milk salt wall
"""
_LONG = (
    "antidisestablishmentarianism",
    "pseudopseudohypoparathyroidism",
    "floccinaucinihilipilification",
)


@scenario(
    "word-pieces",
    faults=["tags-not-aligned"],
    data="generated",
    environments=READY,
    tasks=["tokens"],
)
def word_pieces(cell: Cell) -> str:
    """Sentences that start with up to three words of many pieces.

    Words that a tokenizer cuts into several pieces, before the words that have tags. Each tag must
    move to its word's first piece. Code that leaves the tags where they were learns and predicts
    for the wrong words. A model that fails here is tried again on short words alone.
    """
    provoke("realign")
    failure = Fail("tags go astray after a word of several pieces", fault="tags-not-aligned")
    return _judge_beside(
        cell, _led_by(cell, _LONG), _led_by(cell, ["so"]), "on short words", failure
    )


def _led_by(cell: Cell, words: Sequence[str]) -> Trial:
    """Rewrite the generated rows in short words, and put some of ``words`` before each."""
    trial, rng = cell.trial(), random.Random(0)
    known = dict.fromkeys(
        word for row in (*trial.train, *trial.eval) for word in str(row.text).split()
    )
    short = dict(zip(known, _SHORT.split()))

    def rewritten(row: Row) -> Row:
        text = " ".join(short.get(word, word) for word in str(row.text).split())
        lead = [words[int(rng.random() * len(words))] for _ in range(int(rng.random() * 4))]
        return cell.task.padded(Row(text, row.label), before=" ".join(lead))

    return Trial([*map(rewritten, trial.train)], [*map(rewritten, trial.eval)])


_CLEAR_GAP = 0.25


def _judge_beside(cell: Cell, hard: Trial, easy: Trial, how_easy: str, failure: Fail) -> str:
    """Judge ``hard``. Raise ``failure`` only if the target does clearly better on ``easy``."""
    metric = cell.task.metric
    try:
        return cell.judge(hard)
    except Fail as caught:
        on_hard = caught
    low = cell.metrics.get(metric)
    try:
        cell.judge(easy)
    except Fail as caught:
        raise Skip(f"it fails {how_easy} too: {caught.summary}") from None
    if low is None:
        raise on_hard
    high, cell.metrics[metric] = cell.metrics[metric], low
    detail = f"{cell.task.metric_name} {low:.2f}, against {high:.2f} {how_easy}"
    if high - low < _CLEAR_GAP:
        raise Skip(f"it learns these rows too poorly to tell: {detail}")
    raise Fail(failure.summary, detail, failure.fault)
