"""Turning the patterns that matched a log into ranked diagnoses."""

from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO, Literal

from pydantic import BaseModel

from reprogate.api.fault import Fault
from reprogate.catalogue.plugins import Catalogue
from reprogate.messages.redaction import redact
from reprogate.messages.text import one_line
from reprogate.storage.documents import Document
from reprogate.triage.logs import read_blocks
from reprogate.triage.matcher import Match, Matcher

_MOST_EVIDENCE = 3
_SIGNATURE, _IN_WARNING, _HINT, _SYMPTOM = 4, 3, 2, 1


class Confirmation(BaseModel):
    """What a data file or an environment says about a diagnosis."""

    status: Literal["confirmed", "ruled-out", "unknown"]
    message: str
    count: int = 0
    rows: list[int] = []


class Diagnosis(BaseModel):
    fault: str
    confidence: Literal["likely", "possible"]
    evidence: list[str]
    lines: list[int]
    facts: dict[str, str | int]
    cause: str
    fix: str
    next: list[str]
    confirmation: Confirmation | None = None


class TriageReport(Document):
    diagnoses: list[Diagnosis]


def diagnose(log: BinaryIO, name: str, catalogue: Catalogue) -> list[Diagnosis]:
    """List a log's faults, strongest evidence first, then earliest: causes precede effects."""
    matcher = Matcher(catalogue.faults.values())
    for block in read_blocks(log, name):
        matcher.feed(block)
    by_fault: dict[str, list[Match]] = {}
    for match in sorted(matcher.matches, key=lambda each: -_strength(each)):
        by_fault.setdefault(match.fault.id, []).append(match)
    explained = {m.line for m in matcher.matches if _strength(m) >= _IN_WARNING}

    def rank(matches: list[Match]) -> tuple[int, int, int]:
        strength = _strength(matches[0])
        return -strength, -len(matches) if strength == _HINT else 0, matches[0].line

    return [
        _diagnosis(matches, catalogue)
        for matches in sorted(by_fault.values(), key=rank)
        # A hint says nothing where a signature has already explained its line.
        if any(not match.is_hint or match.line not in explained for match in matches)
    ]


def reading_of(fault: Fault, facts: Mapping[str, object]) -> Mapping[str, Any]:
    """Give the first of the fault's readings that these facts match, or an empty one."""
    return next((each for each in fault.readings if each["facts"].items() <= facts.items()), {})


def _strength(match: Match) -> int:
    if match.fault.symptom:
        return _SYMPTOM
    return _HINT if match.is_hint else _IN_WARNING if match.is_warning else _SIGNATURE


def _diagnosis(matches: list[Match], catalogue: Catalogue) -> Diagnosis:
    fault = matches[0].fault
    facts = {name: value for match in reversed(matches) for name, value in match.facts.items()}
    evidence = sorted(list({m.line: m.text for m in matches}.items())[:_MOST_EVIDENCE])
    meaning = reading_of(fault, facts).get("meaning", "")
    return Diagnosis(
        fault=fault.id,
        confidence="possible" if matches[0].is_hint else "likely",
        evidence=[one_line(redact(text), 600) for _, text in evidence],
        lines=[line for line, _ in evidence],
        facts=facts,
        cause=f"{meaning} {fault.cause}".strip(),
        fix=fault.fix,
        next=[*fault.next, *_repros(fault.id, catalogue)] or [fault.fix],
    )


def _repros(fault: str, catalogue: Catalogue) -> Iterable[str]:
    scenarios = [each for each in catalogue.scenarios.values() if fault in each.faults]
    for scenario in sorted(scenarios, key=lambda each: list(each.faults).index(fault))[:1]:
        yield f"reprogate repro {scenario.id}"
