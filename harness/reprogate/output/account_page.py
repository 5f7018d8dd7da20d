"""The account of one run as a page: the flow of its rows and its weights, with the faults on it."""

from collections.abc import Sequence
from typing import NamedTuple

from reprogate.api.account import Account
from reprogate.api.findings import Finding
from reprogate.output.html_report import chart, fill
from reprogate.project.report import Fact, Note, Section

# Rows and weights go their own ways, and meet in the model's output.
_LANES = {
    "rows": ("rows", "labels", "tokens"),
    "weights": ("training", "weights"),
    "results": ("output", "score"),
}
_MOST_CLASSES = 30


class Stage(NamedTuple):
    name: str
    state: str  # "fine", "faulty" or "unseen"
    phrases: list[str]
    findings: list[tuple[int, Finding]]  # each with its number on the page
    shares: dict[str, float]  # of a bar


def render(
    title: str,
    exit_code: int,
    account: Account,
    findings: Sequence[Finding],
    sections: Sequence[Section],
) -> str:
    """``sections`` begin with one for each finding."""
    lanes = {}
    if account.summaries:
        lanes = {n: [_stage(each, account, findings) for each in s] for n, s in _LANES.items()}
    matrices = [each.confusion for each in account.scores if each.confusion]
    return fill(
        "account.html.jinja",
        title=title,
        exit_code=exit_code,
        lanes=lanes,
        losses=chart("Training loss", {"loss": account.losses}),
        confusion=next((each for each in matrices if len(each) <= _MOST_CLASSES), None),
        sections=[Section(each.title, list(map(_as_fact, each.parts))) for each in sections],
    )


def _as_fact(part: object) -> Fact:
    return part if isinstance(part, Fact) else Fact("", part.text if isinstance(part, Note) else "")


def _stage(name: str, account: Account, findings: Sequence[Finding]) -> Stage:
    summaries = [each for each in account.summaries if each.stage == name]
    own = [(number, each) for number, each in enumerate(findings, 1) if each.stage == name]
    state = "fine" if summaries or own else "unseen"
    if any(each.severity == "error" for _, each in own):
        state = "faulty"
    counts = {key: count for each in summaries for key, count in each.counts.items()}
    shares = {}
    if "both" in counts:
        both = counts["both"]
        alone = max(counts["trained"] - both, 0), counts["evaluated"] - both
        shares = {"trained": alone[0], "both": both, "evaluated": alone[1]}
    return Stage(name, state, [p for each in summaries for p in each.phrases], own, shares)
