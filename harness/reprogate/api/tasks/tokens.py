"""One tag a token. A row is a sentence: its text is the tokens, and its label the tags, spaced."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from reprogate.api.generated import Words
from reprogate.api.intake import MISSING, Intake
from reprogate.api.stops import Fail
from reprogate.api.tasks.base import Task, f1
from reprogate.api.tasks.predictions import AnsweredRow, is_scores, read_number
from reprogate.api.trial import Layout, Row, Trial

OUTSIDE = "O"
TAG = re.compile(r"([BIMESLU])(?:[-_](.+))?")
_DEFAULT_TAGS = (OUTSIDE, *(f"{at}-{kind}" for kind in ("PER", "ORG", "LOC") for at in "BI"))
_ALONE, _FIRST, _LAST = slice(0, 3), slice(3, 5), slice(5, None)  # of a topic's words


class TokenTags(Task):
    name, metric, metric_name = "tokens", "entity_f1", "entity F1"
    trivial_rule = "each word's commonest tag"
    takes_pairs = False
    formats = (*Task.formats, "conll")
    names_apart = cell_separator = " "

    def generate(self, labels: Sequence[str], seed: int) -> Trial:
        """Each word has one tag wherever it stands, in whichever scheme the tags are."""
        tags = labels or _DEFAULT_TAGS
        outside = OUTSIDE if OUTSIDE in tags else tags[0]
        kinds: dict[str, dict[str, str]] = defaultdict(dict)
        for tag in (each for each in tags if each != outside):
            place, kind = split_tag(tag)
            kinds[kind][place] = tag
        words = Words(list(kinds), seed)

        def entity(at: int, long: bool) -> list[tuple[str, str]]:
            own = kinds[words.labels[at]]

            def word(part: slice, places: str) -> tuple[str, str]:
                tag = next((own[each] for each in places if each in own), next(iter(own.values())))
                return words.pick(at, 1, part)[0], tag

            return [word(_FIRST, "BI"), word(_LAST, "ELI")] if long else [word(_ALONE, "SUBI")]

        def row(index: int) -> Row:
            turn, at = divmod(index, len(kinds))
            gaps = [[(w, outside) for w in words.pick(None, n)] for n in (index % 4, 2, turn % 3)]
            other = entity((at + turn) % len(kinds), turn % 5 < 2)
            pairs = [*gaps[0], *entity(at, turn % 2 == 1), *gaps[1], *other, *gaps[2]]
            return Row(*(" ".join(each) for each in zip(*pairs)))

        return words.trial(row)

    def padded(self, row: Row, before: str = "", after: str = "") -> Row:
        tags = [*[OUTSIDE] * len(before.split()), row.label, *[OUTSIDE] * len(after.split())]
        return Row(super().padded(row, before, after).text, " ".join(filter(None, tags)))

    def fit(self, rows: Sequence[Row], classes: Sequence[str], intake: Intake) -> Sequence[Row]:
        """Return rows with as many tags as tokens. A lone tag goes on every token."""
        outside = OUTSIDE if OUTSIDE in classes else self.order(classes, intake)[0]

        def fitted(row: Row) -> Row:
            if (row.label and row.label.strip()) in MISSING:
                return row
            tags = [outside if tag == OUTSIDE else tag for tag in self.names(row.label)]
            count = len(self.inputs(row)[0] or ())
            tags += [tags[0] if len(tags) == 1 else outside] * count
            return Row(row.text, " ".join(tags[:count]))

        return list(map(fitted, rows))

    def examples(self, trial: Trial) -> list[str]:
        """Only tags that may follow themselves, or begin anew on each token."""
        return [tag for tag in super().examples(trial) if split_tag(tag)[0] not in ("E", "L")]

    def order(self, classes: Sequence[str], intake: Intake) -> list[str]:
        order = super().order(classes, intake)
        if intake.fixed or OUTSIDE not in order:
            return order
        return sorted(order, key=lambda tag: (tag != OUTSIDE, split_tag(tag)[::-1]))

    def inputs(self, row: Row) -> list[Any]:
        return [None if row.text is None else row.text.split()]

    def labels(
        self, given: Sequence[Any], layout: Layout, classes: Sequence[str], intake: Intake
    ) -> list[str]:
        labels = []
        for index, (tags, row) in enumerate(zip(given, layout.eval)):
            tags = tags if isinstance(tags, (list, tuple)) else str(tags).split()
            tags = [max(range(len(t)), key=t.__getitem__) if is_scores(t) else t for t in tags]
            count = len(self.inputs(row)[0] or ())
            # Fewer may be a long sentence cut at the model's length, which only costs its score.
            if len(tags) > count and row.text and row.text.strip():
                detail = f"{len(tags)} for the {count} tokens of row {index + 1}"
                raise Fail("more tags than tokens", detail, "predicts-too-many-tags")
            labels.append(" ".join(self._named(tags[:count], classes, intake)))
        return labels

    def measure(self, answers: Sequence[AnsweredRow]) -> Mapping[str, float]:
        pairs = (
            (entities(self.names(a.row.label)), entities(self.names(a.predicted))) for a in answers
        )
        return {self.metric: f1(pairs)}

    def mislabelled(self, rows: Sequence[Row]) -> list[Row]:
        """Move each sentence's tags along, by as much as keeps its entities whole."""

        def moved(tags: list[str]) -> str:
            starts = [at for at, tag in enumerate(tags) if at and split_tag(tag)[0] not in "IEL"]
            at = starts[len(starts) // 2] if starts else 0
            return " ".join([*tags[at:], *tags[:at]])

        return [Row(row.text, moved(self.names(row.label))) for row in rows]

    def trivial(self, train: Sequence[Row], eval: Sequence[Row]) -> list[str]:
        seen: dict[str, Counter[str]] = defaultdict(Counter)
        for row in train:
            for word, tag in zip(str(row.text).split(), self.names(row.label)):
                seen[word][tag] += 1
                seen[""][tag] += 1
        usual = {word: tags.most_common(1)[0][0] for word, tags in seen.items()}
        return [" ".join(usual.get(w, usual[""]) for w in str(row.text).split()) for row in eval]

    def agree(self, one: str, other: str, examples: Sequence[str], share: float = 0.5) -> bool:
        """A lone tag agrees with tags of which most are that one."""
        tags = one.split()
        return tags.count(other) > len(tags) / 2 if " " not in other else one == other


def entities(tags: Iterable[str]) -> set[tuple[int, int, str]]:
    """Return each entity's start, end and kind, in any scheme. A bare tag is one token's."""
    found: list[tuple[int, int, str]] = []
    is_open = False
    for at, tag in enumerate(tags):
        place, kind = split_tag(tag)
        if tag == OUTSIDE or read_number(tag) == 0:
            is_open = False
            continue
        if is_open and place in "IEL" and found[-1][2] == kind:
            found[-1] = found[-1][0], at + 1, kind
        else:
            found.append((at, at + 1, kind))
        is_open = place in "BI"
    return set(found)


def split_tag(tag: str) -> tuple[str, str]:
    """Return a tag's place in an entity, and the entity's kind. M, for middle, is I."""
    match = TAG.fullmatch(tag)
    return (match[1].replace("M", "I"), match[2] or "") if match else ("S", tag)
